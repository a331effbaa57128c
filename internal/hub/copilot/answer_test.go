package copilot_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/modeltest"
)

func TestWithoutAModel(t *testing.T) {
	h := testkit.New(t, testkit.Live())
	status := h.Do(t, "get_assistant_status", nil)
	testkit.Contains(t, status.Get("advice").Str, "STEPWELL_MODEL")
	h.Do(t, "ask_assistant", `{"messages":[{"role":"user","content":"Hi"}]}`).Want("status=503", "error="+status.Get("advice").Str)
}

func TestReadsHaveTheAskersScopes(t *testing.T) {
	h := start(t, testkit.Live())
	reply := h.ask(t, h.Mint(t, "agent"), "What is there?",
		`{"read":[{"operation":"list_workflows"},{"operation":"get_audit_log"},{"operation":"run_workflow"},{"operation":"wait_for_run"}]}`, hello)
	reply.Want("status=answered", "reply=Hello.")
	h.told(t).Want("results.0.result.workflows.0.slug=note", `results.#.result.status=["ok",403,400,403]`)
	h.Do(t, "get_usage_summary", nil).Get("@dig:calls").Want("0=2")
}

// An operation that gains a credential must be closed to the copilot, or show here why it is none.
func TestNoOfferedOperationTakesOrGivesACredential(t *testing.T) {
	h := start(t, testkit.Live())
	h.ask(t, owner, "Hi", hello)
	credential := regexp.MustCompile(`"(secret|token|password|session|uploadUrl)":\{"type":"string"`)
	if !credential.Match(h.Registry.Lookup("create_token").OutputSchema()) {
		t.Fatal("the pattern misses a token")
	}
	offered := regexp.MustCompile(`(?m)^(\w+)\(`).FindAllStringSubmatch(h.model.Requests()[0].System, -1)
	if len(offered) < 40 {
		t.Fatalf("only %d operations are offered", len(offered))
	}
	for _, match := range offered {
		op := h.Registry.Lookup(match[1])
		if found := credential.Find(slices.Concat(op.FullInputSchema(), op.OutputSchema())); found != nil {
			t.Errorf("%s has %s", op.Name, found)
		}
	}
}

func TestSecretsReachNeitherTheModelNorTheConversation(t *testing.T) {
	h := start(t, testkit.Live())
	h.Do(t, "set_secret", `{"key":"PASS","value":"open-sesame"}`)
	reply := h.ask(t, owner, "Is it open-sesame?", `{"reply":"It is open-sesame."}`)
	seen := h.model.Requests()[0].Body.Raw + h.Do(t, "get_copilot_conversation", conversationOf(reply)).Raw
	if strings.Contains(seen, "open-sesame") || reply.Get("status").Str != "answered" {
		t.Error(seen)
	}
}

func TestAConversationIsItsCreators(t *testing.T) {
	h := start(t, testkit.Live())
	mine, theirs := h.Mint(t, "agent"), h.Mint(t, "other")
	reply := h.ask(t, mine, "Run it.", runNote)
	id := conversationOf(reply)
	h.As(theirs).Do(t, "get_copilot_conversation", id).Want("status=404")
	h.As(theirs).Do(t, "confirm_copilot_action", confirming(reply, "k")).Want("status=404")
	for token, count := range map[string]string{mine: "1", theirs: "0", owner: "1"} {
		h.As(token).Do(t, "list_copilot_conversations", nil).Want("conversations.#=" + count)
	}
	send := id[:len(id)-1] + `,"message":"And?","idempotencyKey":"k"}`
	h.Do(t, "send_copilot_message", send).Want("code=not_your_conversation")

	h.model.Answer(hello)
	for range 2 {
		h.As(mine).Do(t, "send_copilot_message", send).Want("seq=3", "reply=Hello.")
	}
	testkit.Contains(t, h.model.Requests()[1].Messages[1].Text, `"status":"proposed"`)
	page := h.Do(t, "get_copilot_conversation", id[:len(id)-1]+`,"limit":2}`)
	page.Want("messages.#.seq=[4,3]", "actions.#=0")
	page = h.Do(t, "get_copilot_conversation", `%s,"cursor":%s}`, id[:len(id)-1], page.Get("nextCursor").Raw)
	page.Want("messages.#.seq=[2,1]", "actions.0.operation=run_workflow")

	h.As(mine).Do(t, "archive_copilot_conversation", id)
	h.As(mine).Do(t, "confirm_copilot_action", confirming(reply, "k")).Want("code=conversation_archived")
}

func TestFailuresOfTheModelAreMessages(t *testing.T) {
	h := start(t, testkit.Live())
	reply := h.ask(t, owner, "Hi", slices.Repeat([]string{"not JSON", `{"read":[{"operation":"whoami"}]}`}, 3)...)
	testkit.Contains(t, reply.Get("reply").Str, "6 rounds")
	h.model.Script(modeltest.Turn{Trouble: modeltest.NoCredit})
	h.ask(t, owner, "Hi").Want("status=failed")
}

func TestASlowModelLeavesTheCallPending(t *testing.T) {
	h, release := start(t, testkit.Live()), make(chan struct{})
	h.model.Respond(func(modeltest.Request) modeltest.Turn {
		<-release
		return modeltest.Turn{Text: hello}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	args := `{"messages":[{"role":"user","content":"Hi"}],"idempotencyKey":"k"}`
	reply, err := h.Registry.Invoke(ctx, ops.Origin{Caller: ops.Owner}, "ask_assistant", []byte(args))
	close(release)
	testkit.Contains(t, fmt.Sprint(reply, err), `"status":"pending"`)
	h.Do(t, "ask_assistant", args).Want("reply=Hello.")
}

func TestARevokedTokenStopsTheAnswer(t *testing.T) {
	h := start(t)
	token := h.Do(t, "create_token", `{"name":"agent"}`).Get("token")
	id := h.post(t, token.Get("token").Str)
	h.model.Respond(func(modeltest.Request) modeltest.Turn {
		if _, err := h.Try(t, "revoke_token", `{"id":`+token.Get("id").Raw+`}`); err != nil {
			t.Error(err)
		}
		return modeltest.Turn{Text: `{"read":[{"operation":"list_runs"}]}`}
	})
	h.Work(t)
	testkit.Contains(t, h.Do(t, "get_copilot_conversation", id).Get("messages.0.content").Str, "revoked")
	if n := len(h.model.Requests()); n != 1 {
		t.Errorf("the model was asked %d times", n)
	}
}

func TestTheSweepMakesUpForALostWorker(t *testing.T) {
	clock := testkit.NewClock()
	h := start(t, testkit.WithClock(clock))
	id := h.post(t, owner)
	ctx, die := context.WithCancel(t.Context())
	defer die()
	h.model.Respond(func(modeltest.Request) modeltest.Turn {
		die()
		return modeltest.Turn{Text: hello}
	})
	if workers.Finish(ctx, h.App) == nil {
		t.Fatal("the worker outlived its context")
	}
	h.Tick(t)
	h.Work(t)
	h.Do(t, "get_copilot_conversation", id).Want("conversation.status=pending")
	clock.Advance(4 * time.Minute)
	h.Tick(t)
	h.Tick(t)
	h.Work(t)
	h.Do(t, "get_copilot_conversation", id).Want("conversation.status=idle", `messages.#.content=["Hello.","Well?"]`)
}
