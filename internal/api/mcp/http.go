package mcp

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/stepwell/stepwell/internal/ops"
)

// Serve answers one POST, always with plain JSON. It implements the gateway's Handler.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, origin ops.Origin, body []byte) {
	var reply answer
	switch {
	case !isJSON(body):
		reply = answer{http.StatusBadRequest, []byte(`{"error":"Invalid JSON in request body"}`)}
	case !acceptsBoth(r.Header):
		reply = answer{http.StatusNotAcceptable,
			rpcError("", serverError, "Not Acceptable: Client must accept both application/json and text/event-stream", nil)}
	default:
		reply = s.handle(r.Context(), peer{origin: origin, toolsets: toolsetsOf(r), header: r.Header}, body)
	}
	if reply.body == nil {
		w.WriteHeader(reply.status)
		return
	}
	ops.WriteJSON(w, reply.status, reply.body)
}

func acceptsBoth(header http.Header) bool {
	accept := strings.ToLower(strings.Join(header.Values("Accept"), ","))
	return strings.Contains(accept, "application/json") && strings.Contains(accept, "text/event-stream")
}

func toolsetsOf(r *http.Request) []string {
	if r.URL.RawQuery == "" {
		return nil
	}
	return strings.FieldsFunc(strings.Join(r.URL.Query()["toolsets"], ","), func(c rune) bool { return c == ',' || c == ' ' })
}

// metaVersion is the protocol version that the message itself states, as each does from 2026-07-28 on.
func (m *message) metaVersion() string {
	return m.params.Get(`_meta.io\.modelcontextprotocol/protocolVersion`).Str
}

func (m *message) headerVersion() string { return m.header.Get("Mcp-Protocol-Version") }

// modern counts a stated version that is unknown, because only a client of 2026-07-28 or later states one.
func (m *message) modern() bool {
	stated := m.metaVersion()
	return mcp.IsModernProtocol(m.headerVersion()) || mcp.IsModernProtocol(stated) || stated != "" && !mcp.IsValidProtocolVersion(stated)
}

// checkHeaders applies the Streamable HTTP transport's rules: the version is
// one that is served, and from 2026-07-28 on the headers repeat the body.
func (m *message) checkHeaders() (refusal answer, refused bool) {
	if m.header == nil || m.id == "" {
		return answer{}, false
	}
	version := m.headerVersion()
	if !m.modern() {
		if version == "" || mcp.IsValidProtocolVersion(version) || m.method == string(mcp.MethodInitialize) {
			return answer{}, false
		}
		return m.refuseVersion(version), true
	}
	switch stated := m.metaVersion(); {
	case stated == "":
		return m.refuse(mcp.INVALID_PARAMS, "missing or invalid _meta field "+mcp.MetaKeyProtocolVersion, nil), true
	case stated != version:
		text := fmt.Sprintf("The %s header must repeat the version in _meta, %.40q.", mcp.HeaderProtocolVersion, stated)
		return m.refuse(mcp.HEADER_MISMATCH, text, nil), true
	case !mcp.IsValidProtocolVersion(version):
		return m.refuseVersion(version), true
	}
	err := mcp.ValidateStandardHeadersFunc(m.header.Get, version, mcp.MCPMethod(m.method), func() (string, bool) {
		if m.method == string(mcp.MethodResourcesRead) {
			return m.params.Get("uri").Str, true
		}
		return m.params.Get("name").Str, true
	})
	if err != nil {
		return m.refuse(mcp.HEADER_MISMATCH, err.Error(), nil), true
	}
	return answer{}, false
}

func (m *message) refuseVersion(version string) answer {
	return m.encode(mcp.UnsupportedProtocolVersionError{Version: version, Supported: mcp.ValidProtocolVersions}.JSONRPCError())
}
