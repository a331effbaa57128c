package awsmodeltest

import (
	"cmp"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// decodeREST picks the operation whose route and required members say most about the request.
func (s *service) decodeREST(r *http.Request, body []byte) (operation string, input map[string]any, err error) {
	best := -1
	for _, name := range slices.Sorted(maps.Keys(s.Operations)) {
		if members, score := s.bind(s.Operations[name], r); score > best {
			operation, input, best = name, members, score
		}
	}
	if best < 0 {
		return "", nil, errors.New("no operation has this route")
	}
	in := s.Shapes[s.Operations[operation].Input.Shape]
	payload := in.Members[in.Payload].Shape
	switch {
	case len(body) == 0:
	case s.Shapes[payload].Type == "blob":
		input[in.Payload] = base64.StdEncoding.EncodeToString(body)
	case s.Metadata.Protocol == "rest-xml":
		var root element
		err = xml.Unmarshal(body, &root)
		input[in.Payload] = s.fromXML(root, payload)
	default:
		err = jsonx.Unmarshal(body, &input)
	}
	return operation, input, err
}

// bind reads the members that travel outside the body. The score is -1 if the request is not op's.
func (s *service) bind(op operation, r *http.Request) (members map[string]any, score int) {
	route, marks, _ := strings.Cut(op.HTTP.URI, "?")
	labels, query := matchRoute(route, r.URL.EscapedPath()), r.URL.Query()
	if op.HTTP.Method != r.Method || labels == nil {
		return nil, -1
	}
	for mark := range strings.FieldsSeq(strings.ReplaceAll(marks, "&", " ")) {
		if name, _, _ := strings.Cut(mark, "="); !query.Has(name) {
			return nil, -1
		}
		score++
	}
	members = map[string]any{}
	in := s.Shapes[op.Input.Shape]
	for name, m := range in.Members {
		values, outside := map[string][]string{
			"uri": labels[m.LocationName], "querystring": query[m.LocationName], "header": r.Header.Values(m.LocationName),
		}[m.Location]
		required := slices.Contains(in.Required, name)
		switch {
		case len(values) == 0 && outside && required:
			return nil, -1
		case len(values) == 0:
			continue
		case required:
			score++
		}
		if members[name] = values[0]; s.Shapes[m.Shape].Type == "list" {
			members[name] = []any{values[0]}
		}
	}
	return members, score
}

// matchRoute returns the route's labels, or nil. {Label+} takes the rest of the path.
func matchRoute(route, path string) url.Values {
	labels, parts := url.Values{}, strings.Split(route, "/")
	limit := -1
	if strings.HasSuffix(route, "+}") {
		limit = len(parts)
	} else {
		path = strings.TrimSuffix(path, "/")
	}
	if !slices.EqualFunc(parts, strings.SplitN(path, "/", limit), func(part, segment string) bool {
		if !strings.HasPrefix(part, "{") {
			return part == segment
		}
		text, _ := url.PathUnescape(segment) // EscapedPath is always valid.
		labels.Set(strings.Trim(part, "{+}"), text)
		return text != ""
	}) {
		return nil
	}
	return labels
}

type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

func (s *service) fromXML(e element, shapeName string) any {
	sh := s.Shapes[shapeName]
	items := func(elements []element, of shape) (list []any) {
		for _, item := range elements {
			list = append(list, s.fromXML(item, of.Member.Shape))
		}
		return list
	}
	switch sh.Type {
	case "list":
		return items(e.Children, sh)
	case "structure":
		object := map[string]any{}
		for name, m := range sh.Members {
			named := slices.DeleteFunc(slices.Clone(e.Children), func(c element) bool { return c.XMLName.Local != cmp.Or(m.LocationName, name) })
			switch {
			case len(named) == 0:
			case s.Shapes[m.Shape].Flattened:
				object[name] = items(named, s.Shapes[m.Shape])
			default:
				object[name] = s.fromXML(named[0], m.Shape)
			}
		}
		return object
	default:
		return e.Text
	}
}
