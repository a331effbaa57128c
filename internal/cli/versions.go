package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// withVersionCommands adds the workflow commands that read and choose among a hub's versions.
func withVersionCommands(workflow *cobra.Command) *cobra.Command {
	workflow.AddCommand(commands(
		declared{
			use: "describe WORKFLOW", short: "Show a workflow's input, requirements and approval policy", tool: "describe_workflow", args: "id", flags: "version",
			view: view{of: "workflow", fields: "slug name description version label enabled category keywords language=workflow.language secrets=workflow.secrets " +
				"requiredRunnerTags requiredSkills requiredAgents approvalPolicy maxRunMinutes input=inputSchema.properties required=inputSchema.required updatedAt"},
		},
		declared{
			use: "versions WORKFLOW", short: "List a workflow's versions", tool: "list_workflow_versions", args: "id", paged: true,
			view: view{rows: "versions", columns: "version label created=createdAt by=createdBy source=bundleId", none: "No versions."},
		},
		declared{
			use: "enable WORKFLOW", short: "Let a disabled or imported workflow run", tool: "update_workflow", args: "id",
			view: view{fields: "workflow.slug workflow.enabled warnings"}, prepare: withDefaults(`{"enabled":true}`),
		},
	)...)
	workflow.AddCommand(rollbackCommand(), workflowStats.command())
	return workflow
}

func rollbackCommand() *cobra.Command {
	d := declared{
		use: "rollback WORKFLOW VERSION", short: "Make an earlier version's source the current one", tool: "describe_workflow", args: "id version",
		view: view{fields: "workflow.slug workflow.version workflow.label source=workflow.workflow.bundleId warnings"},
	}
	cmd := d.command()
	cmd.RunE = func(cmd *cobra.Command, positional []string) error {
		args, err := d.arguments(cmd, positional)
		if err != nil {
			return err
		}
		h, err := connect(cmd)
		if err != nil {
			return err
		}
		defer h.Close()
		earlier, err := h.Call(cmd.Context(), d.tool, args)
		if err != nil {
			return err
		}
		bundle := earlier.Get("workflow.workflow.bundleId").Str
		if bundle == "" {
			return errors.New("that version has no source to go back to; `stepwell workflow versions` lists the others")
		}
		reply, err := h.Call(cmd.Context(), "update_workflow", jsonx.Must(map[string]string{"id": positional[0], "bundleId": bundle}))
		if err != nil {
			return err
		}
		return d.print(cmd, reply)
	}
	return cmd
}

func workflowPackageCommand() *cobra.Command {
	report := view{of: "report", fields: "valid workflow=capabilitySlug installsAs=targetSlug bytes=sizeBytes hash=contentHash warnings"}
	return group("workflow-package", "Move workflows between hubs as JSON", commands(
		declared{
			use: "export WORKFLOW", short: "Print a workflow's package", tool: "export_workflow_package", args: "id",
			view: view{document: "workflowPackage"}, example: "  stepwell workflow-package export triage > triage.json",
		},
		declared{use: "validate FILE", short: "Check a package", tool: "validate_workflow_package", args: "workflowPackage", view: report},
		declared{use: "preview FILE", short: "Show what importing would install", tool: "preview_workflow_import", args: "workflowPackage", flags: "slug", view: report},
		declared{
			use: "import FILE", short: "Install a package as a disabled workflow", tool: "import_workflow_package", args: "workflowPackage", flags: "slug",
			view: view{fields: "installed=report.targetSlug capability.enabled report.warnings"},
		},
	)...)
}
