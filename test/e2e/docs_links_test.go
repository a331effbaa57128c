package e2e

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fenced      = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors names a page's headings as GitHub does.
func anchors(page string) (names []string) {
	for _, heading := range matches(`(?m)^#+ (.+)`, fenced.ReplaceAllString(page, "")) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	t.Parallel()
	texts, indexed := pages(t), map[string]bool{}
	maps.Copy(texts, readAll(t, "CHANGELOG.md", "test/*/README.md"))
	const index = "docs/README.md"
	for name, page := range texts {
		for _, link := range matches(`\]\(([^):\s]+)\)`, fenced.ReplaceAllString(page, "")) {
			file, anchor, _ := strings.Cut(link, "#")
			target := path.Join(path.Dir(name), cmp.Or(file, path.Base(name)))
			if _, err := os.Stat(filepath.Join(repository, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, link)
			} else if anchor != "" && !slices.Contains(anchors(texts[target]), anchor) {
				t.Errorf("%s links to %s, which is no heading", name, link)
			}
			indexed[target] = indexed[target] || name == index
		}
	}
	for name := range texts {
		if strings.HasPrefix(name, "docs/") && name != index && !indexed[name] {
			t.Errorf("%s does not list %s", index, name)
		}
	}
}
