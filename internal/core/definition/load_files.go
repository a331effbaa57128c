package definition

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// isAbsolute knows the paths of every system, because a file may be written on one and loaded on another.
func isAbsolute(p string) bool {
	return strings.HasPrefix(p, "/") || strings.HasPrefix(p, `\`) || len(p) > 1 && p[1] == ':'
}

// relativePath returns "" if the key is absent or wrong.
func relativePath(b block, key string) string {
	p := b.text(key)
	if isAbsolute(p) {
		b.refuse(key, codeValue, "must be relative to the workflow's folder, not %q", p)
		return ""
	}
	return p
}

func cleanPath(parts ...string) string {
	return path.Clean(strings.ReplaceAll(strings.Join(parts, "/"), `\`, "/"))
}

func (l *loader) readText(rel string) (string, error) {
	if l.read == nil {
		return "", fs.ErrNotExist
	}
	tooMuch := fmt.Errorf("profiles and context files together may hold %d MiB", maxIncludedBytes>>20)
	if l.included > maxIncludedBytes {
		return "", tooMuch
	}
	data, err := l.read(rel)
	if err != nil {
		return "", err
	}
	text, err := decodeText(data)
	if l.included += len(text); l.included > maxIncludedBytes {
		return "", tooMuch
	}
	return text, err
}

// include reads the file that a key names.
func (l *loader) include(b block, key, rel string) string {
	text, err := l.readText(rel)
	if errors.Is(err, fs.ErrNotExist) {
		b.refuse(key, codeFile, "needs the file %s, which does not exist; add it, or correct the name", rel)
	} else if err != nil {
		b.refuse(key, codeFile, "needs the file %s, which cannot be read: %v", rel, err)
	}
	return text
}

func (l *loader) profile(b block) string {
	name := b.text("agent_profile")
	if _, known := l.def.Profiles[name]; name != "" && !known {
		if l.def.Profiles == nil {
			l.def.Profiles = map[string]string{}
		}
		l.def.Profiles[name] = l.include(b, "agent_profile", cleanPath(l.profilesDir, name+".md"))
	}
	return name
}

func (l *loader) context(top block) {
	all, texts := top.child("workflow_context"), map[string]string{}
	for _, e := range all.entries() {
		odd := strings.ContainsFunc(e.key, func(r rune) bool { return !isWordRune(r) && r != '.' })
		if e.key == "" || odd || strings.HasSuffix(e.key, ".raw") {
			all.only(e).refuse(e.key, codeValue, "must be named with letters, digits, _ and dots, and not end in .raw")
		}
		b := all.member(e)
		b.allow(codeKey, "source", "description")
		b.require("source")
		b.text("description")
		source := b.child("source")
		source.allow(codeKey, "path")
		source.require("path")
		texts[e.key] = ""
		if rel := relativePath(source, "path"); rel != "" {
			texts[e.key] = l.include(source, "path", cleanPath(rel))
		}
	}
	if _, declared := texts["schema"]; !declared {
		if text, err := l.readText("schema.json"); err == nil {
			texts["schema"] = text
		} else if !errors.Is(err, fs.ErrNotExist) {
			l.fail(top.at, codeFile, "cannot read schema.json beside the workflow: %v", err)
		}
	}
	if len(texts) > 0 {
		l.def.Context = texts
	} else {
		top.unused("without workflow_context", "context_wrapper")
	}
}
