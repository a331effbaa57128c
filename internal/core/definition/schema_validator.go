package definition

import (
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

const schemaURL = "stepwell:///schema"

// validator is a compiled schema with a budget. References and patterns can both take
// exponential time, so each one spends from the budget, which the lock gives to one value at a time.
type validator struct {
	schema *jsonschema.Schema

	mu       sync.Mutex
	jumps    int
	deadline time.Time
}

// overBudget unwinds the library's recursion, which has no other way to stop.
type overBudget struct{ error }

// compileSchema returns a validator, or nil if the survey holds problems.
func compileSchema(raw jsonx.Raw) (*validator, *survey) {
	s := new(survey)
	doc, err := decodeInstance(raw)
	root, isObject := doc.(map[string]any)
	_, isBoolean := doc.(bool)
	switch {
	case err != nil:
		s.problem("", "%v", err)
	case isObject:
		s.inspect(root)
	case !isBoolean:
		s.problem("", "must be a map, such as {type: object}")
	}
	if s.problems != nil {
		return nil, s
	}
	v := new(validator)
	if err := v.compile(doc, s); err != nil {
		s.compileProblem(err)
		return nil, s
	}
	if s.hasReferences && hasReferenceCycle(v.validate(map[string]any{}, 0)) {
		s.problem("", "a $ref leads back to itself without going into a property or an item")
		return nil, s
	}
	return v, s
}

func (v *validator) compile(doc any, s *survey) error {
	for _, sub := range s.subschemas {
		delete(sub.body, "$schema")
		// OpenAPI's spelling of a type that includes null.
		if name, ok := sub.body["type"].(string); ok && sub.body["nullable"] == true && name != "null" {
			sub.body["type"] = []any{name, "null"}
		}
	}
	c := jsonschema.NewCompiler()
	c.DefaultDraft(map[int]*jsonschema.Draft{7: jsonschema.Draft7, 2019: jsonschema.Draft2019, 2020: jsonschema.Draft2020}[s.draft()])
	c.UseLoader(jsonschema.SchemeURLLoader{})
	c.UseRegexpEngine(v.compilePattern)
	c.AssertFormat()
	err := c.AddResource(schemaURL, doc)
	if err != nil {
		return err
	}
	if v.schema, err = c.Compile(schemaURL); err != nil {
		return err
	}
	for _, sub := range s.subschemas {
		jumps := sub.body["$ref"] != nil || sub.body["$dynamicRef"] != nil || sub.body["$recursiveRef"] != nil
		if !jumps && sub.body["propertyNames"] == nil && sub.body["uniqueItems"] != true {
			continue
		}
		compiled, err := c.Compile(schemaURL + "#" + url.PathEscape(string(sub.at)))
		if err != nil {
			return err
		}
		if jumps {
			v.meter(compiled)
		}
		if compiled.PropertyNames != nil {
			compiled.Extensions = append(compiled.Extensions, propertyNames{compiled.PropertyNames})
			compiled.PropertyNames = nil
		}
		if compiled.UniqueItems {
			compiled.Extensions, compiled.UniqueItems = append(compiled.Extensions, uniqueItems{}), false
		}
	}
	return nil
}

func (s *survey) compileProblem(err error) {
	invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err)
	if !ok {
		s.problem("", "%v", err)
		return
	}
	// The meta-schema offers alternatives, and the first complaint about a place is the useful one.
	seen := map[string]bool{}
	for _, v := range violationsOf(invalid.Err) {
		if !seen[v.InstancePath] && v.Keyword != "anyOf" {
			seen[v.InstancePath] = true
			s.problem(jsontext.Pointer(v.InstancePath), "%s", v.Message)
		}
	}
	if s.problems == nil {
		s.problem("", "%v", err)
	}
}

// meter charges for each visit to a schema, through the one hook that runs before its references.
func (v *validator) meter(schema *jsonschema.Schema) {
	format := jsonschema.Format{Validate: func(any) error { return nil }}
	if schema.Format != nil {
		format = *schema.Format
	}
	schema.Format = &jsonschema.Format{Name: format.Name, Validate: func(instance any) error {
		v.jumps--
		v.checkBudget()
		return format.Validate(instance)
	}}
}

func (v *validator) checkBudget() {
	if v.deadline.IsZero() {
		v.deadline = time.Now().Add(maxSchemaTime)
	}
	if v.jumps < 0 || time.Now().After(v.deadline) {
		panic(overBudget{errors.New("the schema needs too much work for this value; simplify its references and patterns")})
	}
}

func (v *validator) validate(instance any, size int) (err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	defer func() {
		switch r := recover().(type) {
		case nil:
		case overBudget:
			err = r.error
		default:
			panic(r)
		}
	}()
	v.jumps, v.deadline = 100_000+size, time.Time{}
	return v.schema.Validate(instance)
}

func hasReferenceCycle(err error) bool {
	e, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return false
	}
	for _, leaf := range appendFailures(nil, e) {
		if _, ok := leaf.ErrorKind.(*kind.RefCycle); ok {
			return true
		}
	}
	return false
}

// pattern is an ECMAScript regular expression, as JSON Schema asks.
type pattern struct {
	*regexp2.Regexp
	owner *validator
}

func (v *validator) compilePattern(text string) (jsonschema.Regexp, error) {
	re, err := regexp2.Compile(text, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = maxPatternTime
	return pattern{re, v}, nil
}

func (p pattern) MatchString(s string) bool {
	p.owner.checkBudget()
	matched, err := p.Regexp.MatchString(s)
	if err != nil {
		panic(overBudget{fmt.Errorf("the pattern %q takes too long on this value; simplify it", shorten.Marked(p.String(), 80))})
	}
	return matched
}

// propertyNames stands in for the library's keyword, whose errors share their
// location's memory with later siblings and so can name the wrong object.
type propertyNames struct{ schema *jsonschema.Schema }

func (p propertyNames) Validate(ctx *jsonschema.ValidatorContext, instance any) {
	object, _ := instance.(map[string]any)
	for name := range object {
		if p.schema.Validate(name) != nil {
			ctx.AddError(&kind.PropertyNames{Property: name})
		}
	}
}
