package e2e

// jobExamples need more than a caller and GitHub.
var jobExamples = []string{
	"fix-bug", "review-files", "sort-tickets", "deploy", "onboarding", "open-account", "purchase", "answer-ticket", "send-invoice",
}
