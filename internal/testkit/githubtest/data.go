package githubtest

import "slices"

// File is one file that a pull request changes. An empty Patch is left out, as
// for a binary file.
type File struct {
	Name     string `json:"filename"`
	Patch    string `json:"patch,omitzero"`
	Status   string `json:"status,omitzero"`
	Previous string `json:"previous_filename,omitzero"`
}

type issueID struct {
	repo   string
	number int
}

type fileID struct{ repo, ref, path string }

// issue is also a pull request, since the two share numbers and comments.
type issue struct {
	issueID
	title, body string
	labels      []string
	comments    []comment

	isPull  bool
	files   []File
	reviews []comment
	closes  []issueID
}

type comment struct {
	ID        int    `json:"id"`
	User      user   `json:"user"`
	Body      string `json:"body"`
	CreatedAt string `json:"created_at"`
	Path      string `json:"path,omitzero"`
	Line      int    `json:"line,omitzero"`
}

type user struct {
	Login string `json:"login"`
}

func (i *issue) newComment(author, body string) comment {
	return comment{ID: len(i.comments) + len(i.reviews) + 1, User: user{author}, Body: body, CreatedAt: "2027-01-01T00:00:00Z"}
}

// AddPull opens a pull request against main.
func (s *Server) AddPull(repo string, number int, title string, files ...File) {
	s.add(&issue{issueID: issueID{repo, number}, title: title, isPull: true, files: files})
}

// AddIssue opens an issue.
func (s *Server) AddIssue(repo string, number int, title, body string) {
	s.add(&issue{issueID: issueID{repo, number}, title: title, body: body})
}

// AddFile stores a file at ref; "" is the default branch.
func (s *Server) AddFile(repo, ref, path, content string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[fileID{repo, ref, path}] = content
}

// AddComment comments on an issue or a pull request.
func (s *Server) AddComment(repo string, number int, author, body string) {
	s.with(repo, number, func(i *issue) { i.comments = append(i.comments, i.newComment(author, body)) })
}

// AddReviewComment comments on a line of a pull request.
func (s *Server) AddReviewComment(repo string, number int, path string, line int, author, body string) {
	s.with(repo, number, func(i *issue) {
		c := i.newComment(author, body)
		c.Path, c.Line = path, line
		i.reviews = append(i.reviews, c)
	})
}

// Link makes a pull request close an issue.
func (s *Server) Link(repo string, number int, issueRepo string, issueNumber int) {
	s.with(repo, number, func(i *issue) { i.closes = append(i.closes, issueID{issueRepo, issueNumber}) })
}

// Comments returns the bodies of an issue's or a pull request's comments.
func (s *Server) Comments(repo string, number int) (bodies []string) {
	s.with(repo, number, func(i *issue) {
		for _, c := range i.comments {
			bodies = append(bodies, c.Body)
		}
	})
	return bodies
}

// Labels returns an issue's or a pull request's labels.
func (s *Server) Labels(repo string, number int) (labels []string) {
	s.with(repo, number, func(i *issue) { labels = slices.Clone(i.labels) })
	return labels
}

// Description returns an issue's or a pull request's body.
func (s *Server) Description(repo string, number int) (body string) {
	s.with(repo, number, func(i *issue) { body = i.body })
	return body
}

func (s *Server) add(i *issue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.issues[i.issueID] = i
}

func (s *Server) with(repo string, number int, do func(*issue)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.issues[issueID{repo, number}]
	if i == nil {
		panic("githubtest: call AddPull or AddIssue first")
	}
	do(i)
}
