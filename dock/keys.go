package dock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/spec"
	"sleevedock/dock/state"
	"sleevedock/sealing"
)

// A keyring holds the opened keys by name, in memory only. It is never changed
// in place, so a stack can keep the one it converged on.
type keyring map[string]heldKey

type heldKey struct {
	sealing.Key
	setAt       time.Time
	fromConsole bool
	box         sealing.Box
	localOnly   bool // in a keyring forConsole: the stack may not use it
}

func newHeldKey(key sealing.Key, box sealing.Box, fromConsole bool) heldKey {
	return heldKey{Key: key, box: box, fromConsole: fromConsole, setAt: time.Now().UTC()}
}

// forConsole is the keyring as a console's spec sees it. A key that names no
// destinations could be sent anywhere, so it serves local specs only.
func (k keyring) forConsole() keyring {
	keys := maps.Clone(k)
	for name, key := range keys {
		key.localOnly = len(key.Destinations) == 0
		keys[name] = key
	}
	return keys
}

func (d *Dock) openKeys(ctx context.Context) error {
	stored, err := d.db.Keys(ctx)
	if err != nil {
		return fmt.Errorf("reading the stored keys: %w", err)
	}
	identityFile := d.home.path("identity")
	if _, err := os.Stat(identityFile); errors.Is(err, fs.ErrNotExist) && len(stored) > 0 {
		return &api.Error{
			Message: fmt.Sprintf("%s is missing, and the stored keys are sealed to it", identityFile),
			Remedy:  "restore that file from a backup, or start afresh in another DOCK_HOME",
		}
	}
	if d.identity, err = sealing.OpenIdentity(identityFile); err != nil {
		return err
	}
	d.keys = keyring{}
	for _, record := range stored {
		key, err := d.identity.Open(record.Box)
		if err != nil {
			d.log.Error("a stored key does not open; set it again", "key", record.Name, "error", err)
			continue
		}
		d.keys[key.Name] = heldKey{Key: key, setAt: record.SetAt, fromConsole: record.FromConsole, box: record.Box}
	}
	return nil
}

func (d *Dock) keyring() keyring {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.keys
}

// openKey returns a key for the dock's own use at destination.
func (d *Dock) openKey(name string, destination sealing.Destination) (sealing.Secret, error) {
	keys := d.keyring()
	if _, fault := keys.grant([]spec.KeyUse{{Key: name}}, destination); fault != nil {
		return sealing.Secret{}, fault
	}
	return keys[name].Value, nil
}

// rekey edits a copy of the keyring, and brings every stack in line at once.
func (d *Dock) rekey(edit func(keyring)) {
	keys := maps.Clone(d.keyring())
	edit(keys)
	d.mu.Lock()
	d.keys = keys
	stacks := slices.AppendSeq(slices.Collect(maps.Values(d.stacks)), maps.Values(d.leaving))
	stacks = slices.AppendSeq(stacks, maps.Keys(d.trials))
	d.mu.Unlock()
	for _, s := range stacks {
		s.rekey(keys)
	}
}

func (d *Dock) setKey(ctx context.Context, box sealing.Box) (api.Key, error) {
	key, err := d.identity.Open(box)
	if err != nil {
		return api.Key{}, err
	}
	held := newHeldKey(key, box, false)
	err = d.change(ctx, func(ctx context.Context) error { return d.storeKey(ctx, held) })
	return d.describeKey(held), err
}

// storeKey and deleteKey are changes: the caller holds d.changing.
func (d *Dock) storeKey(ctx context.Context, key heldKey) error {
	err := d.db.PutKey(ctx, state.Key{Name: key.Name, Box: key.box, SetAt: key.setAt, FromConsole: key.fromConsole})
	if err == nil || errors.Is(err, state.ErrNotErased) {
		d.log.Info("key set", "key", key.Name)
		d.rekey(func(keys keyring) { keys[key.Name] = key })
	}
	return err
}

func (d *Dock) deleteKey(ctx context.Context, name string) error {
	err := d.db.DeleteKey(ctx, name)
	if err == nil || errors.Is(err, state.ErrNotErased) {
		d.log.Info("key removed", "key", name)
		d.rekey(func(keys keyring) { delete(keys, name) })
	}
	return err
}

func (d *Dock) removeKey(ctx context.Context, name string) (removed api.Key, err error) {
	err = d.change(ctx, func(ctx context.Context) error {
		held, ok := d.keyring()[name]
		if !ok {
			// The name is not repeated: it may be a value typed in the wrong place.
			return &api.Error{Message: "there is no key of that name", Remedy: choices(slices.Sorted(maps.Keys(d.keyring())), "no key is set")}
		}
		removed = d.describeKey(held)
		return d.deleteKey(ctx, name)
	})
	return removed, err
}

func (d *Dock) listKeys() api.KeyList {
	keys := d.keyring()
	list := api.KeyList{Keys: []api.Key{}}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		list.Keys = append(list.Keys, d.describeKey(keys[name]))
	}
	return list
}

func (d *Dock) describeKey(key heldKey) api.Key {
	described := api.Key{
		Name:         key.Name,
		Destinations: append([]sealing.Destination{}, key.Destinations...),
		SetAt:        key.setAt,
		UsedBy:       []string{},
	}
	for _, s := range d.allStacks() {
		if slices.ContainsFunc(s.current().spec.KeyUses(), func(use spec.KeyUse) bool { return use.Key == key.Name }) {
			described.UsedBy = append(described.UsedBy, s.name)
		}
	}
	return described
}

// masks labels every key: by its first use, or by its name where the stack has
// no use for it. Such a key can still turn up in a file or an answer.
func (k keyring) masks(uses []spec.KeyUse) []sealing.Mask {
	var masks []sealing.Mask
	for _, use := range uses {
		if key, ok := k[use.Key]; ok {
			masks = append(masks, sealing.Mask{Label: use.Label, Secret: key.Value})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(k)) {
		masks = append(masks, sealing.Mask{Label: "key." + name, Secret: k[name].Value})
	}
	return masks
}
