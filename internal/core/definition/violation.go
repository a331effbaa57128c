package definition

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

// Violation is one way in which a value breaks a schema, in the form that Ajv reports.
type Violation struct {
	InstancePath string    `json:"instancePath"`
	SchemaPath   string    `json:"schemaPath"`
	Keyword      string    `json:"keyword"`
	Params       jsonx.Raw `json:"params"`
	Message      string    `json:"message"`
}

func (v Violation) String() string { return cmp.Or(v.InstancePath, "the value") + " " + v.Message }

func uncheckable(err error) []Violation {
	return []Violation{{SchemaPath: "#", Keyword: "uncheckable", Params: jsonx.Raw("{}"), Message: "cannot be checked: " + err.Error()}}
}

func violationsOf(err error) []Violation {
	if err == nil {
		return nil
	}
	root, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return uncheckable(err)
	}
	failures := appendFailures(nil, root)
	slices.SortFunc(failures, compareFailures)
	var all []Violation
	for _, f := range failures {
		_, place, _ := strings.Cut(f.SchemaURL, "#")
		for _, v := range describe(f.ErrorKind) {
			v.InstancePath, v.SchemaPath = pointer(f.InstanceLocation), "#"+place+"/"+v.Keyword
			if all = append(all, v); len(all) == maxViolations {
				return all
			}
		}
	}
	return all
}

// appendFailures flattens the library's tree, leaving out the nodes that only group others.
func appendFailures(list []*jsonschema.ValidationError, e *jsonschema.ValidationError) []*jsonschema.ValidationError {
	switch e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
	case *kind.Contains, *kind.MinContains: // Its causes are the items that did not have to match.
		return append(list, e)
	default:
		list = append(list, e)
	}
	for _, cause := range e.Causes {
		list = appendFailures(list, cause)
	}
	return list
}

// compareFailures is a total order, because the library visits properties in map order.
func compareFailures(a, b *jsonschema.ValidationError) int {
	if c := cmp.Or(slices.CompareFunc(a.InstanceLocation, b.InstanceLocation, compareKeys), cmp.Compare(a.SchemaURL, b.SchemaURL)); c != 0 {
		return c
	}
	return slices.Compare(failureKey(a.ErrorKind), failureKey(b.ErrorKind))
}

func failureKey(k jsonschema.ErrorKind) []string {
	if names, ok := k.(*kind.PropertyNames); ok {
		return []string{"propertyNames", names.Property}
	}
	return k.KeywordPath()
}

// compareKeys puts indexes first, in numeric order.
func compareKeys(a, b string) int {
	switch x, y := isDigits(a), isDigits(b); {
	case x && y:
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	case x:
		return -1
	case y:
		return 1
	}
	return cmp.Compare(a, b)
}

// violation builds one Violation; params alternate names and values.
func violation(keyword, message string, params ...any) []Violation {
	var members []jsonx.Pair
	for pair := range slices.Chunk(params, 2) {
		members = append(members, jsonx.Pair{Name: fmt.Sprint(pair[0]), Value: jsonx.Must(pair[1])})
	}
	return []Violation{{Keyword: keyword, Message: message, Params: jsonx.Object(members...)}}
}

func perName(names []string, one func(name string) []Violation) []Violation {
	var all []Violation
	for _, name := range names[:min(len(names), maxViolations)] {
		all = append(all, one(name)...)
	}
	return all
}

func describe(failure jsonschema.ErrorKind) []Violation {
	switch k := failure.(type) {
	case *kind.Type:
		want := strings.Join(k.Want, ",")
		return violation("type", "must be "+want, "type", want)
	case *kind.Enum:
		want := instanceJSON(k.Want)
		return violation("enum", "must be equal to one of the allowed values: "+shorten.Marked(string(want), 300), "allowedValues", want)
	case *kind.Const:
		want := instanceJSON(k.Want)
		return violation("const", "must be equal to constant "+shorten.Marked(string(want), 300), "allowedValue", want)
	case *kind.Format:
		if k.Want == "regex" {
			return violation("format", "must be an ECMAScript pattern in Unicode mode: "+shorten.Marked(k.Err.Error(), 200), "format", k.Want)
		}
		return violation("format", fmt.Sprintf(`must match format "%s"`, k.Want), "format", k.Want)
	case *kind.Pattern:
		return violation("pattern", fmt.Sprintf(`must match pattern "%s"`, k.Want), "pattern", k.Want)
	case *kind.Required:
		return perName(k.Missing, func(name string) []Violation {
			return violation("required", "must have required property '"+name+"'", "missingProperty", name)
		})
	case *kind.AdditionalProperties:
		slices.Sort(k.Properties)
		return perName(k.Properties, func(name string) []Violation {
			return violation("additionalProperties", "must NOT have additional properties: '"+shorten.Marked(name, 80)+"'", "additionalProperty", name)
		})
	case *kind.Dependency:
		return dependent("dependencies", k.Prop, k.Missing)
	case *kind.DependentRequired:
		return dependent("dependentRequired", k.Prop, k.Missing)
	case *kind.PropertyNames:
		return violation("propertyNames", "must NOT have a property named '"+shorten.Marked(k.Property, 80)+"'", "propertyName", k.Property)
	case *kind.UniqueItems:
		j, i := k.Duplicates[0], k.Duplicates[1]
		return violation("uniqueItems", fmt.Sprintf("must NOT have duplicate items (items %d and %d are identical)", j, i), "i", i, "j", j)
	case *kind.Contains:
		return violation("contains", "must contain at least 1 valid item", "minContains", 1)
	case *kind.MinContains:
		return violation("contains", fmt.Sprintf("must contain at least %d valid items", k.Want), "minContains", k.Want)
	case *kind.MaxContains:
		return violation("contains", fmt.Sprintf("must contain at most %d valid items", k.Want), "maxContains", k.Want)
	case *kind.AdditionalItems:
		return violation("additionalItems", fmt.Sprintf("must NOT have its last %d items", k.Count))
	case *kind.AnyOf:
		return violation("anyOf", "must match a schema in anyOf")
	case *kind.OneOf:
		return violation("oneOf", "must match exactly one schema in oneOf", "passingSchemas", k.Subschemas)
	case *kind.Not:
		return violation("not", "must NOT match the schema in not")
	case *kind.FalseSchema:
		return violation("false schema", "is not allowed")
	case *kind.RefCycle:
		return violation("$ref", "cannot be checked: a $ref leads back to itself")
	}
	return describeLimit(failure)
}

func describeLimit(failure jsonschema.ErrorKind) []Violation {
	name := strings.Join(failure.KeywordPath(), "/")
	size := func(comparison string, limit int, unit string) []Violation {
		return violation(name, fmt.Sprintf("must NOT have %s than %d %s", comparison, limit, unit), "limit", limit)
	}
	bound := func(comparison string, limit *big.Rat) []Violation {
		return violation(name, "must be "+comparison+" "+decimal(limit), "comparison", comparison, "limit", jsonx.Raw(decimal(limit)))
	}
	switch k := failure.(type) {
	case *kind.MinLength:
		return size("fewer", k.Want, "characters")
	case *kind.MaxLength:
		return size("more", k.Want, "characters")
	case *kind.MinItems:
		return size("fewer", k.Want, "items")
	case *kind.MaxItems:
		return size("more", k.Want, "items")
	case *kind.MinProperties:
		return size("fewer", k.Want, "properties")
	case *kind.MaxProperties:
		return size("more", k.Want, "properties")
	case *kind.Minimum:
		return bound(">=", k.Want)
	case *kind.Maximum:
		return bound("<=", k.Want)
	case *kind.ExclusiveMinimum:
		return bound(">", k.Want)
	case *kind.ExclusiveMaximum:
		return bound("<", k.Want)
	case *kind.MultipleOf:
		return violation(name, "must be multiple of "+decimal(k.Want), name, jsonx.Raw(decimal(k.Want)))
	}
	return violation(name, "must pass "+name)
}

func dependent(keyword, property string, missing []string) []Violation {
	return perName(missing, func(name string) []Violation {
		return violation(keyword, fmt.Sprintf("must have property '%s' when property '%s' is present", name, property),
			"property", property, "missingProperty", name)
	})
}
