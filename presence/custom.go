package presence

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"

	"github.com/presencenode/presence-node/ephemeral"
)

// CustomOf decodes a peer's Custom as package json does, usually into a struct.
// Members that T lacks are ignored. A peer can write anything, so expect one of
// the wrong type, which gives the zero T and an [ephemeral.ErrInvalid].
func CustomOf[T any](p Peer) (T, error) { return decodeCustom[T](p.Custom) }

// UpdateCustom is [Room.Update] for the members of Custom that T has. It decodes
// them, has change edit the result, and writes that back. A member that T's JSON
// then omits is removed, and those that T lacks are kept, so several types can
// share one Custom. If T does not fit what is there, or is no JSON object, it
// fails with [ephemeral.ErrInvalid] and changes nothing.
func UpdateCustom[T any](r *Room, change func(*T)) error {
	var refusal error
	err := r.Update(func(s *State) { refusal = editCustom(s.Custom, change) })
	return cmp.Or(refusal, err)
}

// editCustom writes to custom only if it succeeds.
func editCustom[T any](custom map[string]any, change func(*T)) error {
	value, err := decodeCustom[T](custom)
	if err != nil {
		return err
	}
	before, err := recode[map[string]any](&value)
	if err != nil {
		return invalidCustom[T](err)
	}
	change(&value)
	after, err := recode[map[string]any](&value)
	if err != nil {
		return invalidCustom[T](err)
	}
	for name := range before {
		delete(custom, name)
	}
	maps.Copy(custom, after)
	return nil
}

func decodeCustom[T any](custom map[string]any) (T, error) {
	value, err := recode[T](custom)
	if err != nil {
		var zero T
		return zero, invalidCustom[T](err)
	}
	return value, nil
}

func invalidCustom[T any](cause error) error {
	return fmt.Errorf("%w custom as %v: %w", ephemeral.ErrInvalid, reflect.TypeFor[T](), cause)
}

// recode turns a value into a T by way of JSON.
func recode[T any](from any) (to T, err error) {
	text, err := marshal(from)
	if err == nil {
		err = unmarshal(text, &to)
	}
	return to, err
}
