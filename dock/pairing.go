package dock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
	"sleevedock/dock/machine"
	"sleevedock/dock/uplink"
)

// farewell is how long an unpairing dock tries to tell its console.
const farewell = 5 * time.Second

// A pairing is what the dock stores of its console.
type pairing struct {
	uplink.Pairing
	// Own is set for the console that `dock up` runs beside the dock.
	Own bool `json:"own,omitempty"`
}

// A console is the dock's tie to one, while the link runs.
type console struct {
	pairing
	link  *uplink.Link
	retry chan<- struct{}
	stop  func() // ends the link, and waits
}

func (d *Dock) storedPairing(ctx context.Context) (stored pairing, found bool, err error) {
	text, err := d.db.Pairing(ctx)
	if err != nil || text == "" {
		return pairing{}, false, err
	}
	return stored, true, json.Unmarshal([]byte(text), &stored)
}

// resumeLink connects to the console that the dock was paired with, if any.
func (d *Dock) resumeLink(ctx context.Context) error {
	stored, found, err := d.storedPairing(ctx)
	if err != nil || !found {
		return err
	}
	return d.connect(stored)
}

// connect runs the link in the background. It has a dialer of its own, as the
// stacks' refuses a console that this process serves.
func (d *Dock) connect(to pairing) error {
	dialer, err := machine.NewDialer(d.config)
	if err != nil {
		return err
	}
	node := &managed{dock: d, controlsLocal: to.Own || d.config.Console.ControlLocal}
	retry := make(chan struct{}, 1)
	up := &uplink.Link{Pairing: to.Pairing, Identity: d.identity, Dialer: dialer, Events: d.events, Node: node, Log: d.log, Retry: retry}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	d.console.Store(&console{pairing: to, link: up, retry: retry, stop: func() {
		cancel()
		<-ended
	}})
	go func() {
		defer close(ended)
		up.Run(ctx)
	}()
	return nil
}

// retryRefused goes over the console's stacks again, as a local one is out of their way.
func (d *Dock) retryRefused() {
	if tied := d.console.Load(); tied != nil {
		select {
		case tied.retry <- struct{}{}:
		default:
		}
	}
}

func (d *Dock) disconnect() *console {
	tied := d.console.Swap(nil)
	if tied != nil {
		tied.stop()
	}
	return tied
}

func (d *Dock) pair(ctx context.Context, request api.PairRequest, own bool) (api.Pairing, error) {
	d.pairing.Lock()
	defer d.pairing.Unlock()
	if tied := d.console.Load(); tied != nil {
		return api.Pairing{}, &api.Error{Message: "this dock is already paired with " + tied.address(), Remedy: "leave that console first, with `dock unpair`"}
	}
	dialer, err := machine.NewDialer(d.config)
	if err != nil {
		return api.Pairing{}, err
	}
	if request.Name == "" {
		request.Name, _ = os.Hostname()
	}
	paired, err := uplink.Pair(ctx, dialer, d.identity, d.events, request.URL, request.Code, request.Name)
	if fault, ok := errors.AsType[*link.Fault](err); ok {
		return api.Pairing{}, &api.Error{Message: err.Error(), Remedy: fault.Remedy}
	}
	if err == nil {
		err = d.keepPairing(ctx, pairing{paired, own})
	}
	if err != nil {
		return api.Pairing{}, err
	}
	for range 50 {
		if d.pairingStatus().Connected {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return d.pairingStatus(), nil
}

func (d *Dock) keepPairing(ctx context.Context, paired pairing) error {
	return d.change(ctx, func(ctx context.Context) error {
		text, err := json.Marshal(paired)
		if err == nil {
			err = d.db.SetPairing(ctx, string(text))
		}
		if err != nil {
			return err
		}
		return d.connect(paired)
	})
}

func (d *Dock) unpair(ctx context.Context) (api.Unpaired, error) {
	d.pairing.Lock()
	defer d.pairing.Unlock()
	tied := d.disconnect()
	if tied == nil {
		return api.Unpaired{}, &api.Error{Message: "this dock is not paired with a console"}
	}
	leaving, cancel := context.WithTimeout(ctx, farewell)
	defer cancel()
	return api.Unpaired{ConsoleTold: tied.link.Leave(leaving) == nil}, d.forgetConsole(ctx)
}

// forgetConsole stops the console's stacks and deletes its keys. Workspaces stay.
// The pairing goes last, so that a dock that dies meanwhile is told again.
func (d *Dock) forgetConsole(ctx context.Context) error {
	return d.change(ctx, func(ctx context.Context) (err error) {
		keys := d.keyring()
		for _, name := range slices.Sorted(maps.Keys(keys)) {
			if keys[name].fromConsole {
				err = errors.Join(err, d.deleteKey(ctx, name))
			}
		}
		if err := errors.Join(err, d.keepOnly(ctx, nil)); err != nil {
			return err
		}
		return d.db.SetPairing(ctx, "")
	})
}

func (p pairing) address() string { return p.Console.Address.Origin() }

func (d *Dock) pairingStatus() api.Pairing {
	status := api.Pairing{Fingerprint: d.identity.Public().Fingerprint()}
	if tied := d.console.Load(); tied != nil {
		var err error
		status.Console = tied.address()
		if status.Connected, status.Since, err = tied.link.State(); err != nil {
			status.Detail = err.Error()
		}
	}
	return status
}

// OtherConsole returns the address of the console that the dock is paired with,
// unless that is its own.
func (d *Dock) OtherConsole() string {
	if tied := d.console.Load(); tied != nil && !tied.Own {
		return tied.address()
	}
	return ""
}

// Adopt pairs the dock with the console that runs beside it. If they are paired
// already, it only follows that console to its present address.
func (d *Dock) Adopt(ctx context.Context, url, code string) error {
	tied := d.disconnect()
	if tied == nil {
		_, err := d.pair(ctx, api.PairRequest{URL: url, Code: code}, true)
		return err
	}
	address, err := link.ParseAddress(url)
	if err != nil {
		return fmt.Errorf("the console's address: %w", err)
	}
	moved := tied.pairing
	moved.Console.Address = address
	return d.keepPairing(ctx, moved)
}
