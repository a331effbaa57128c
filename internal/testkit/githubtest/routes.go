package githubtest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// GitHub's own limits.
const (
	maxListedFiles = 3000
	maxInlineBytes = 1 << 20
)

type object = map[string]any

// newRoutes returns the API. Its handlers run with s.mu held.
func (s *Server) newRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	on := func(method, kind, rest string, handle func(http.ResponseWriter, *http.Request, *issue)) {
		mux.HandleFunc(method+" /repos/{owner}/{name}/"+kind+"/{number}"+rest, func(w http.ResponseWriter, r *http.Request) {
			number, _ := strconv.Atoi(r.PathValue("number"))
			if i := s.issues[issueID{repoOf(r), number}]; i != nil && (i.isPull || kind == "issues") {
				handle(w, r, i)
			} else {
				Failure(http.StatusNotFound).write(w)
			}
		})
	}
	on("GET", "issues", "", getIssue)
	on("GET", "issues", "/comments", func(w http.ResponseWriter, r *http.Request, i *issue) { page(w, r, i.comments) })
	on("POST", "issues", "/comments", postComment)
	on("POST", "issues", "/labels", postLabels)
	on("GET", "pulls", "", getPull)
	on("PATCH", "pulls", "", func(w http.ResponseWriter, r *http.Request, i *issue) {
		i.body = bodyOf(r).Get("body").Str
		getPull(w, r, i)
	})
	on("GET", "pulls", "/comments", func(w http.ResponseWriter, r *http.Request, i *issue) { page(w, r, i.reviews) })
	on("GET", "pulls", "/files", func(w http.ResponseWriter, r *http.Request, i *issue) {
		page(w, r, i.files[:min(len(i.files), maxListedFiles)])
	})
	mux.HandleFunc("GET /repos/{owner}/{name}/contents/{path...}", s.getContents)
	mux.HandleFunc("POST /graphql", s.closingIssues)
	return mux
}

func repoOf(r *http.Request) string { return r.PathValue("owner") + "/" + r.PathValue("name") }

func bodyOf(r *http.Request) gjson.Result {
	body, _ := io.ReadAll(r.Body)
	return gjson.ParseBytes(body)
}

func send(w http.ResponseWriter, status int, value any) {
	Reply{Status: status, Body: string(jsonx.Must(value))}.write(w)
}

func page[T any](w http.ResponseWriter, r *http.Request, items []T) {
	size, _ := strconv.Atoi(r.FormValue("per_page"))
	size = min(cmp.Or(size, 30), 100)
	number, _ := strconv.Atoi(r.FormValue("page"))
	number = max(number, 1)
	var links []string
	link := func(to int, rel string) {
		links = append(links, fmt.Sprintf("<http://%s%s?per_page=%d&page=%d>; rel=%q", r.Host, r.URL.EscapedPath(), size, to, rel))
	}
	if number > 1 {
		link(number-1, "prev")
	}
	if last := (len(items) + size - 1) / size; number < last {
		link(number+1, "next")
		link(last, "last")
	}
	if links != nil {
		w.Header().Set("Link", strings.Join(links, ", "))
	}
	send(w, http.StatusOK, items[min((number-1)*size, len(items)):min(number*size, len(items))])
}

func (i *issue) wireLabels() []object {
	labels := make([]object, len(i.labels))
	for n, name := range i.labels {
		labels[n] = object{"name": name}
	}
	return labels
}

func getIssue(w http.ResponseWriter, _ *http.Request, i *issue) {
	send(w, http.StatusOK, object{"number": i.number, "title": i.title, "body": i.body, "state": "open", "labels": i.wireLabels()})
}

func getPull(w http.ResponseWriter, _ *http.Request, i *issue) {
	send(w, http.StatusOK, object{
		"number": i.number, "title": i.title, "body": i.body, "state": "open", "changed_files": len(i.files),
		"base": object{"ref": "main"}, "head": object{"sha": fmt.Sprintf("%040x", i.number)},
	})
}

func postComment(w http.ResponseWriter, r *http.Request, i *issue) {
	c := i.newComment("token-owner", bodyOf(r).Get("body").Str)
	i.comments = append(i.comments, c)
	send(w, http.StatusCreated, c)
}

func postLabels(w http.ResponseWriter, r *http.Request, i *issue) {
	for _, label := range bodyOf(r).Get("labels").Array() {
		if !slices.Contains(i.labels, label.Str) {
			i.labels = append(i.labels, label.Str)
		}
	}
	send(w, http.StatusOK, i.wireLabels())
}

func (s *Server) getContents(w http.ResponseWriter, r *http.Request) {
	want := fileID{repoOf(r), r.FormValue("ref"), r.PathValue("path")}
	content, ok := s.files[want]
	switch {
	case !ok && s.isFolder(want):
		send(w, http.StatusOK, object{"type": "dir", "path": want.path, "size": 0})
	case !ok:
		Failure(http.StatusNotFound).write(w)
	case strings.Contains(r.Header.Get("Accept"), ".raw"):
		Reply{Status: http.StatusOK, Body: content}.write(w)
	case len(content) > maxInlineBytes:
		send(w, http.StatusOK, object{"type": "file", "path": want.path, "size": len(content), "encoding": "none", "content": ""})
	default:
		// GitHub wraps base64 at 60 characters.
		var wrapped strings.Builder
		for chunk := range slices.Chunk([]byte(content), 45) {
			wrapped.WriteString(base64.StdEncoding.EncodeToString(chunk) + "\n")
		}
		send(w, http.StatusOK, object{"type": "file", "path": want.path, "size": len(content), "encoding": "base64", "content": wrapped.String()})
	}
}

func (s *Server) isFolder(folder fileID) bool {
	for id := range s.files {
		if id.repo == folder.repo && id.ref == folder.ref && strings.HasPrefix(id.path, folder.path+"/") {
			return true
		}
	}
	return false
}

func (s *Server) closingIssues(w http.ResponseWriter, r *http.Request) {
	variables := bodyOf(r).Get("variables")
	pull := s.issues[issueID{variables.Get("owner").Str + "/" + variables.Get("name").Str, int(variables.Get("number").Int())}]
	if pull == nil || !pull.isPull {
		send(w, http.StatusOK, object{
			"data":   object{"repository": object{"pullRequest": nil}},
			"errors": []object{{"type": "NOT_FOUND", "message": "Could not resolve to a PullRequest."}},
		})
		return
	}
	nodes := []object{}
	for _, id := range pull.closes[:min(len(pull.closes), 100)] {
		nodes = append(nodes, object{"number": id.number, "repository": object{"nameWithOwner": id.repo}})
	}
	links := object{"pageInfo": object{"hasNextPage": len(pull.closes) > len(nodes)}, "nodes": nodes}
	send(w, http.StatusOK, object{"data": object{"repository": object{"pullRequest": object{"closingIssuesReferences": links}}}})
}
