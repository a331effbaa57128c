package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func varCommand() *cobra.Command {
	set := declared{
		use: "set KEY VALUE", short: "Store a setting that workflows read as vars.KEY", tool: "set_var", args: "key value",
		view: view{fields: "stored=var.key value=var.value"}, prepare: typeValue,
		example: "  stepwell var set region eu-west-1\n  stepwell var set limits '{\"amount\": 5000}' --typed",
	}.command()
	set.Flags().Bool("typed", false, "read VALUE as JSON, and not as text")
	return group("var", "Keep settings for workflows that are no secrets", append(commands(
		declared{
			use: "list", short: "List variables", tool: "list_vars",
			view: view{rows: "vars", columns: "key value updated=updatedAt", none: "No variables."},
		},
		declared{use: "delete KEY", short: "Delete a variable", tool: "delete_var", args: "key", view: view{fields: "deleted=key"}},
	), set)...)
}

func typeValue(cmd *cobra.Command, _ *hub, args jsonx.Raw) (jsonx.Raw, error) {
	if typed, err := cmd.Flags().GetBool("typed"); !typed {
		return args, err
	}
	value := jsonx.Raw(gjson.GetBytes(args, "value").Str)
	if !value.IsValid() {
		return nil, errors.New("with --typed, the value must be JSON, such as 5000, true or [\"a\"]")
	}
	return jsonx.Set(args, "value", value), nil
}
