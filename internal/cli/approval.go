package cli

import "github.com/spf13/cobra"

var (
	listApprovals = declared{
		use: "list", short: "List what waits for a decision", tool: "list_pending_approvals", paged: true,
		view: view{rows: "approvals", columns: "id title run=runId asked=createdAt timeout=timeoutAt", none: "Nothing waits for a decision."},
	}
	decisionView = view{fields: "approval=approval.id approval.title approval.status approval.resolution approval.choice approval.replacedBy " +
		"approval.quorum votes=approval.votes.#.by run=run.id runStatus=run.status"}
	approve = declared{
		use: "approve APPROVAL", short: "Say yes", tool: "approve_run", args: "approvalId", flags: "comment,c choice values output", view: decisionView,
	}
	reject = declared{
		use: "reject APPROVAL", short: "Say no, which usually cancels the run", tool: "reject_run", args: "approvalId", flags: "comment,c", view: decisionView,
	}
	requestChanges = declared{
		use: "request-changes APPROVAL", short: "Ask for changes", tool: "request_changes_run", args: "approvalId", flags: "comment,c", view: decisionView,
	}
)

func approvalCommand() *cobra.Command {
	return group("approval", "Decide what waits for a person", commands(
		listApprovals,
		declared{
			use: "history", short: "List approvals, decided ones too", tool: "list_approvals", flags: "status,s", paged: true,
			view: view{rows: "approvals", columns: "id title status=resolution;status by=resolvedBy asked=createdAt", none: "No approvals."},
		},
		declared{
			use: "show APPROVAL", short: "Show the question, its subject and what each choice does", tool: "get_approval", args: "approvalId",
			view: view{
				of: "approval", rows: "approval.choices", columns: "choice=id label effect",
				fields: "id title description status run=runId step requestedBy asked=createdAt action=ask.action reason=ask.reason payload form edit " +
					"ifApproved=context.whatHappensIfApproved ifRejected=context.whatHappensIfRejected " +
					"ifChangesRequested=context.whatHappensIfChangesRequested ifIgnored=context.whatHappensIfIgnored " +
					"timeoutAt approvers quorum votes resolution resolvedBy relayed resolvedAt comment values output replacedBy link=deepLink",
			},
		},
		approve, reject, requestChanges,
		declared{
			use: "create TITLE", short: "Put a question of your own to a person", tool: "create_approval", args: "title",
			flags: "description,d payload run=runId timeout-ms timeout-at fallback approvers quorum form",
			view:  view{of: "approval", fields: "id title status timeoutAt link=deepLink"},
		},
	)...)
}
