package workflows

import (
	"net/http"

	"github.com/stepwell/stepwell/internal/ops"
)

// selector names the workflow that an operation is about.
type selector struct {
	ID string `json:"id" required:"true" alias:"workflow,capability,slug,workflow_id"`
}

// Declare adds the operations on workflows, their sources and packages. create_workflow belongs to package steptools.
func (s *Service) Declare(reg *ops.Registry) {
	s.declareWorkflows(reg)
	s.declarePackages(reg)
}

func (s *Service) declareWorkflows(reg *ops.Registry) {
	const toolset = "workflows"
	ops.Add(reg, ops.Op[listIn, listOut]{Handle: list, Spec: ops.Spec{
		Name: "list_workflows", Aliases: []string{"list_capabilities"}, Description: "List the workflows that can be run. Start here.",
		Method: http.MethodGet, Path: "/workflows", Toolset: "steps", Core: true, Step: true,
	}})
	ops.Add(reg, ops.Op[searchIn, listOut]{Handle: search, Spec: ops.Spec{
		Name: "search_workflows", Aliases: []string{"search_capabilities"}, Description: "Find workflows by text in their name, slug, description or keywords.",
		Method: http.MethodGet, Path: "/workflow-search", Toolset: toolset,
	}})
	ops.Add(reg, ops.Op[describeIn, workflowOut]{Handle: s.describe, Spec: ops.Spec{
		Name: "describe_workflow", Aliases: []string{"describe_capability"}, Description: "Read a workflow's inputSchema, requirements and approval policy.",
		Method: http.MethodGet, Path: "/workflows/{id}", Toolset: toolset, Core: true,
	}})
	ops.Add(reg, ops.Op[sourceIn, sourceOut]{Handle: s.source, Spec: ops.Spec{
		Name: "get_workflow_source", Aliases: []string{"get_capability_source"}, Description: "Read a workflow's source, its files and the graph of its steps.",
		Method: http.MethodGet, Path: "/workflows/{id}/source", Toolset: toolset,
	}})
	ops.Add(reg, ops.Op[versionsIn, versionsOut]{Handle: s.versions, Spec: ops.Spec{
		Name: "list_workflow_versions", Aliases: []string{"list_capability_versions"},
		Description: "List a workflow's versions, newest first. describe_workflow and get_workflow_source take a version.",
		Method:      http.MethodGet, Path: "/workflows/{id}/versions", Toolset: toolset,
	}})
	ops.Add(reg, ops.Op[updateIn, workflowOut]{Handle: s.update, Spec: ops.Spec{
		Name: "update_workflow", Description: "Change a workflow. Omitted fields are kept, and open runs keep their version.",
		Method: http.MethodPatch, Path: "/workflows/{id}", Body: "workflow",
		Toolset: toolset, Scopes: ops.Admins, Audit: "workflow.updated", Destructive: true, Idempotent: true,
	}})
	ops.Add(reg, ops.Op[selector, workflowOut]{Handle: s.disable, Spec: ops.Spec{
		Name: "delete_workflow", Description: "Disable a workflow. Its versions and open runs stay, and update_workflow can enable it again.",
		Method: http.MethodDelete, Path: "/workflows/{id}", Toolset: toolset, Scopes: ops.Admins, Audit: "workflow.deleted", Destructive: true, Idempotent: true,
	}})
}

func (s *Service) declarePackages(reg *ops.Registry) {
	const toolset = "packages"
	ops.Add(reg, ops.Op[sourcesIn, sourcesOut]{Handle: listSources, Spec: ops.Spec{
		Name: "list_workflow_bundles", Description: "List published workflow sources, without their code.",
		Method: http.MethodGet, Path: "/workflow-bundles", Toolset: toolset,
	}})
	ops.Add(reg, ops.Op[getSourceIn, publishedOut]{Handle: getSource, Spec: ops.Spec{
		Name: "get_workflow_bundle", Description: "Read a published workflow source.",
		Method: http.MethodGet, Path: "/workflow-bundles/{bundleId}", Toolset: toolset,
	}})
	ops.Add(reg, ops.Op[publishIn, publishedOut]{Handle: s.publishSource, Spec: ops.Spec{
		Name: "publish_workflow_bundle", Description: "Store a workflow source. A workflow uses it once create_workflow or update_workflow names its bundleId.",
		Method: http.MethodPost, Path: "/workflow-bundles", Toolset: toolset, Scopes: ops.Admins, Audit: "workflow_bundle.published", Idempotent: true,
	}})
	ops.Add(reg, ops.Op[selector, exportOut]{Handle: s.export, Spec: ops.Spec{
		Name: "export_workflow_package", Description: "Export a workflow for another hub. The package holds no secret values and no project settings.",
		Method: http.MethodGet, Path: "/workflow-packages/workflows/{id}/export", Toolset: toolset, Scopes: ops.Admins,
	}})
	ops.Add(reg, ops.Op[packageIn, importOut]{Handle: s.validate, Spec: ops.Spec{
		Name: "validate_workflow_package", Description: "Check a package's format, hashes and workflow.",
		Method: http.MethodPost, Path: "/workflow-packages/validate", Toolset: toolset, Scopes: ops.Admins, ReadOnly: true,
	}})
	ops.Add(reg, ops.Op[importIn, importOut]{Handle: s.preview, Spec: ops.Spec{
		Name: "preview_workflow_import", Description: "Show what importing a package would install, and store nothing.",
		Method: http.MethodPost, Path: "/workflow-packages/preview", Toolset: toolset, Scopes: ops.Admins, ReadOnly: true,
	}})
	ops.Add(reg, ops.Op[importIn, importOut]{Handle: s.importPackage, Spec: ops.Spec{
		Name: "import_workflow_package", Description: "Install a package as a disabled workflow, replacing any with that slug. Enable it with update_workflow.",
		Method: http.MethodPost, Path: "/workflow-packages/import", Status: http.StatusCreated, Toolset: toolset,
		Scopes: ops.Admins, Audit: "workflow_package.imported", Destructive: true, Idempotent: true,
	}})
}
