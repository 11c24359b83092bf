package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sleevedock/observe"
)

// revokeTimeout bounds the wait for a revoked dock to be told. If it is not, it learns when it next connects.
const revokeTimeout = time.Second

// A Receiver stores what one dock reports. Its methods are called one at a time, and an error ends the link.
type Receiver interface {
	Status(context.Context, Status) error
	// Events returns once they are durable, as they are then acknowledged. They
	// come in order, and some may come again after a link has broken.
	Events(context.Context, []observe.Event) error
}

// ToDock is the console's end of a link. It is safe for concurrent use.
type ToDock struct {
	*conn
	done chan struct{}

	mu      sync.Mutex
	lastID  int64
	waiting map[int64]chan frame
}

// Serve runs the link until it breaks or ctx ends, and says why it did.
func (d *ToDock) Serve(ctx context.Context, receiver Receiver) error {
	defer close(d.done)
	group, ctx := errgroup.WithContext(ctx)
	// With room for a whole window, a slow store holds up no answer.
	reports := make(chan frame, 2*eventWindow)
	group.Go(func() error {
		for {
			select {
			case report := <-reports:
				if err := d.receive(ctx, receiver, report); err != nil {
					return err
				}
			case <-ctx.Done():
				return nil
			}
		}
	})
	return d.serve(ctx, group, func(f frame) error {
		switch f.Kind {
		case kindAnswer:
			if asker := d.stopWaiting(f.ID); asker != nil {
				asker <- f
			}
		case kindStatus, kindEvents:
			select {
			case reports <- f:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
}

func (d *ToDock) receive(ctx context.Context, receiver Receiver, report frame) error {
	if report.Kind == kindStatus {
		var status Status
		if err := json.Unmarshal(report.Body, &status); err != nil {
			return fmt.Errorf("reading the dock's status: %w", err)
		}
		return receiver.Status(ctx, status.scrubbed())
	}
	var events []observe.Event
	if err := json.Unmarshal(report.Body, &events); err != nil {
		return fmt.Errorf("reading the dock's events: %w", err)
	}
	if len(events) == 0 || len(events) > EventBatch {
		return errors.New("the dock sent a batch of events that is empty or over the limit")
	}
	if err := receiver.Events(ctx, each(events, shortened)); err != nil {
		return err
	}
	return d.write(ctx, frame{Kind: kindStored})
}

// SendDesired replaces the dock's desired state. Send it on every new link, and whenever it changes.
func (d *ToDock) SendDesired(ctx context.Context, desired Desired) error {
	return d.send(ctx, kindDesired, desired)
}

// Revoke tells the dock that it is revoked, and cuts the link within a second.
func (d *ToDock) Revoke(ctx context.Context) {
	defer d.Close()
	defer time.AfterFunc(revokeTimeout, d.Close).Stop()
	_ = d.send(ctx, kindRefusal, Revoked)
}

func (d *ToDock) ask(ctx context.Context, method string, question any) (json.RawMessage, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	id, answered := d.startWaiting()
	defer d.stopWaiting(id)
	request, err := newFrame(kindRequest, id, question)
	if err != nil {
		return nil, err
	}
	request.Method = method
	if err := d.write(ctx, request); err != nil {
		return nil, err
	}
	select {
	case answer := <-answered:
		if answer.Fault != nil {
			return nil, answer.Fault
		}
		return answer.Body, nil
	case <-d.done:
		return nil, ErrClosed
	case <-ctx.Done():
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = d.write(brief, frame{Kind: kindCancel, ID: id}) // the dock's own deadline is the fallback
		return nil, ctx.Err()
	}
}

func (d *ToDock) startWaiting() (int64, <-chan frame) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastID++
	d.waiting[d.lastID] = make(chan frame, 1)
	return d.lastID, d.waiting[d.lastID]
}

func (d *ToDock) stopWaiting(id int64) chan<- frame {
	d.mu.Lock()
	defer d.mu.Unlock()
	asker := d.waiting[id]
	delete(d.waiting, id)
	return asker
}
