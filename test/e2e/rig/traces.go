package rig

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/blob/s3"
)

// Traces implements Hub, for a hub whose data is in a folder.
func (h *LocalHub) Traces(t testing.TB) map[string]string {
	t.Helper()
	h.Crash(t)
	log, err := os.ReadFile(h.log)
	must(t, err)
	traces := map[string]string{"log": string(log)}
	var home fs.FS
	for _, setting := range h.env {
		if dir, ok := strings.CutPrefix(setting, "STEPWELL_HOME="); ok {
			home = os.DirFS(dir)
		}
	}
	must(t, fs.WalkDir(home, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(home, name)
		traces[name] = string(content)
		return err
	}))
	return traces
}

// Traces implements Hub.
func (h *LambdaHub) Traces(t testing.TB) map[string]string {
	t.Helper()
	h.Crash(t)
	traces := map[string]string{"log": h.API.Logs() + h.Worker.Logs() + h.Scheduler.Logs()}
	var table strings.Builder
	for pages := dynamodb.NewScanPaginator(dynamodb.NewFromConfig(h.Stack.Config), &dynamodb.ScanInput{TableName: &h.Stack.Table}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		must(t, err)
		for _, item := range page.Items {
			for _, attribute := range item {
				switch value := attribute.(type) {
				case *types.AttributeValueMemberS:
					table.WriteString(value.Value + "\n")
				case *types.AttributeValueMemberB:
					table.WriteString(string(value.Value) + "\n")
				}
			}
		}
	}
	traces["table"] = table.String()
	client := awss3.NewFromConfig(h.Stack.Config, func(o *awss3.Options) { o.UsePathStyle = true })
	for pages := awss3.NewListObjectsV2Paginator(client, &awss3.ListObjectsV2Input{Bucket: &h.Stack.Bucket}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		must(t, err)
		for _, object := range page.Contents {
			key := aws.ToString(object.Key)
			content, err := blob.Read(t.Context(), s3.New(h.Stack.Config, h.Stack.Bucket), key)
			must(t, err)
			traces[key] = string(content)
		}
	}
	return traces
}
