package webhooks

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // Some senders sign with nothing else, and HMAC-SHA1 is unbroken.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

const (
	githubHeader = "x-hub-signature-256"
	stripeHeader = "stripe-signature"
)

var algorithms = map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}

// authentic reports whether a request proves that its sender has the secret.
// No comparison's time depends on how much of a guess is right.
func authentic(auth definition.TriggerAuth, secret string, header http.Header, body []byte, now stamp.Time) bool {
	switch auth.Mode {
	case "none":
		return true
	case "shared_secret":
		// Digests hide the secret's length too.
		given, want := sha256.Sum256([]byte(header.Get(auth.Header))), sha256.Sum256([]byte(secret))
		return hmac.Equal(given[:], want[:])
	case "github":
		signature, ok := strings.CutPrefix(header.Get(githubHeader), "sha256=")
		return ok && spells(signature, hex.DecodeString, sign(sha256.New, secret, body))
	case "stripe":
		sent, signatures := parseStripe(header.Get(stripeHeader))
		want := sign(sha256.New, secret, []byte(sent+"."), body)
		return fresh(sent, auth.MaxAgeSeconds, now) &&
			slices.ContainsFunc(signatures, func(signature string) bool { return spells(signature, hex.DecodeString, want) })
	case "hmac":
		decode := hex.DecodeString
		if auth.Encoding == "base64" {
			decode = base64.StdEncoding.DecodeString
		}
		signature := strings.TrimPrefix(header.Get(auth.Header), auth.Algorithm+"=")
		return (auth.TimestampHeader == "" || fresh(header.Get(auth.TimestampHeader), auth.MaxAgeSeconds, now)) &&
			spells(signature, decode, sign(algorithms[auth.Algorithm], secret, body))
	default:
		return false
	}
}

// parseStripe reads "t=…,v1=…". There is a v1 for each of the sender's secrets while one is
// being replaced. Other schemes are passed over, so that nobody can choose a weaker one.
func parseStripe(header string) (sent string, signatures []string) {
	for element := range strings.SplitSeq(header, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(element), "="); name {
		case "t":
			sent = value
		case "v1":
			signatures = append(signatures, value)
		}
	}
	return sent, signatures
}

func sign(algorithm func() hash.Hash, secret string, parts ...[]byte) []byte {
	mac := hmac.New(algorithm, []byte(secret))
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

func spells(signature string, decode func(string) ([]byte, error), want []byte) bool {
	given, err := decode(signature)
	return err == nil && hmac.Equal(given, want)
}

// fresh reports whether a time in Unix seconds is within maxAge seconds of now, either way.
func fresh(seconds string, maxAge int, now stamp.Time) bool {
	sent, err := strconv.ParseInt(seconds, 10, 64)
	present := now.Std().Unix()
	return err == nil && present-int64(maxAge) <= sent && sent <= present+int64(maxAge)
}
