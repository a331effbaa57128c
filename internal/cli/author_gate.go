package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// decide puts the reply's gate to the person. After a refusal it is the next action again.
func (r *handRun) decide(ctx context.Context, arguments jsonx.Raw) error {
	gate := r.reply.Get("gate")
	display, preview := gate.Get("display").Str, gate.Get("preview|@pretty").Raw
	if display != "" && !gate.Get("edit").Bool() {
		preview = ""
	}
	r.say("\n== "+cmp.Or(gate.Get("step_name").Str, "Approval")+": your decision", display, preview)
	choice, err := r.choose(ctx, textsIn(gate.Get("choices")))
	if err != nil {
		return err
	}
	arguments = jsonx.Set(arguments, "choice", jsonx.Must(choice))
	if slices.Contains(textsIn(gate.Get("sends_back")), choice) {
		comment, err := r.ask(ctx, "What should change")
		if err != nil {
			return err
		}
		arguments = jsonx.Set(arguments, "comment", jsonx.Must(comment))
	}
	if slices.Contains(textsIn(gate.Get("with")), choice) {
		if arguments, err = r.withInputs(ctx, arguments, gate); err != nil {
			return err
		}
	}
	if err = r.send(ctx, "submit_human_response", arguments); err == nil && r.mendable() {
		r.sayRefusal()
	}
	return err
}

// withInputs asks for a go-ahead's values and correction.
func (f *form) withInputs(ctx context.Context, arguments jsonx.Raw, gate gjson.Result) (jsonx.Raw, error) {
	if schema := gate.Get("form"); schema.Exists() {
		values, err := f.fill(ctx, schema)
		if err != nil {
			return nil, err
		}
		arguments = jsonx.Set(arguments, "values", values)
	}
	for edit := gate.Get("edit").Bool(); edit; {
		line, err := f.ask(ctx, "Corrected "+cmp.Or(gate.Get("part").Str, "output")+" (the whole JSON object; Enter for no change)")
		if err != nil || line == "" {
			return arguments, err
		}
		if output := jsonx.Raw(line); output.IsValid() && output.Kind() == '{' {
			return jsonx.Set(arguments, "output", output), nil
		}
		f.say("Type one JSON object on one line.")
	}
	return arguments, nil
}
