package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

var workflowStats = declared{
	use: "stats WORKFLOW", short: "Show how a workflow's runs have fared: outcomes, times, cost and troubled steps",
	tool: "get_workflow_stats", args: "workflow", flags: "days", view: view{show: showStats},
}

// figure words one value of a reply for people, by its path.
func figure(object gjson.Result, path string) string {
	switch value := object.Get(path); {
	case strings.HasSuffix(path, "Micros"):
		return fmt.Sprintf("$%.4f", value.Float()/1e6)
	case !value.Exists() && (strings.HasSuffix(path, "Ms") || path == "successRate"):
		return "-"
	case strings.HasSuffix(path, "Ms"):
		d := time.Duration(value.Int()) * time.Millisecond
		if d >= 10*time.Second {
			d = d.Round(time.Second)
		}
		return d.String()
	case path == "successRate":
		return fmt.Sprintf("%.4g%%", 100*value.Float())
	case !value.Exists():
		return "0"
	default:
		return value.String()
	}
}

// writeFigures shows rows as a table of columns, each given as label=path.
func writeFigures(w io.Writer, title string, rows gjson.Result, columns string) {
	if blank(rows) {
		return
	}
	var worded []gjson.Result
	var labels string
	for _, row := range rows.Array() {
		cells := map[string]string{}
		labels = ""
		for column := range strings.FieldsSeq(columns) {
			label, path, _ := strings.Cut(column, "=")
			cells[label], labels = figure(row, path), labels+" "+label
		}
		worded = append(worded, asReply(cells))
	}
	fmt.Fprintf(w, "\n%s\n", title)
	writeTable(w, worded, labels)
}

func showStats(w io.Writer, reply gjson.Result) {
	line := func(label, format string, paths ...string) field {
		var figures []any
		for _, path := range paths {
			figures = append(figures, figure(reply, path))
		}
		return field{label, asReply(fmt.Sprintf(format, figures...))}
	}
	fields := []field{line("runs", "%s (%s succeeded, %s failed, %s cancelled, %s open)", "runs", "succeeded", "failed", "cancelled", "open")}
	if reply.Get("successRate").Exists() {
		fields = append(fields, line("success rate", "%s", "successRate"))
	}
	for _, of := range []string{"duration", "waitingForPeople"} {
		if reply.Get(of).Exists() {
			fields = append(fields, line(spaced(of), "median %s, p95 %s, longest %s", of+".medianMs", of+".p95Ms", of+".maxMs"))
		}
	}
	fields = append(fields, line("cost", "%s, %s a run", "usage.costMicros", "costPerRunMicros"), field{"unpriced calls", reply.Get("usage.unpricedCalls")})
	writeFields(w, "", fields)
	writeFigures(w, "Slowest steps", reply.Get("slowestSteps"), "step=step median=medianMs p95=p95Ms longest=maxMs times=count")
	writeFigures(w, "Steps that fail most", reply.Get("mostFailedSteps"), "step=step failures=failures setbacks=setbacks")
	writeFigures(w, "Steps that are refused most", reply.Get("mostRefusedSteps"), "step=step bySchema=bySchema byPeople=byPeople")
	writeFigures(w, "By day (UTC)", reply.Get("byDay"),
		"date=date runs=runs succeeded=succeeded failed=failed duration=duration.medianMs waiting=waitingForPeople.medianMs cost=costMicros")
	fmt.Fprintf(w, "\n%s\n", printable(reply.Get("note").Str))
}
