package simulation

import (
	"bytes"
	"encoding/base64"
	"strings"
)

const (
	noSecret      = "no secret in any stored byte"
	sentUnchanged = "redaction never changes what a step is sent"
)

const (
	secretName  = "VENDOR_KEY"
	secretValue = "7c1e94b05fa2d8366be0c47d19f3a5e82d60b7f4c9135ea08b2f6d71e4c39a50"
	// signingKey is a response endpoint's. It is no stored secret, so only encryption hides it.
	signingKey = "whsec_dGhlIGtleSB0aGF0IHNpZ25zIGEgcmVzcG9uc2Uu"
	// companion goes beside the secret. Finding it shows that the search can read what is stored.
	companion = "ORCHID"
	// piece is the length of a part of the secret that counts as a leak.
	piece = 12
)

var (
	spellings = []string{secretValue, base64.StdEncoding.EncodeToString([]byte(secretValue))}
	// cuts are the lengths at which the hub shortens one text or another.
	cuts = []int{64, 100, 140, 300, 400, 500, 2000}
)

// careless returns a text that holds the secret, often across a place where it may be cut.
func (w *world) careless() string {
	padding := ""
	if w.rng.IntN(3) > 0 {
		padding = strings.Repeat("x", pick(w.rng, cuts...)-len(companion)-2-piece-w.rng.IntN(30))
	}
	return companion + " " + padding + " " + pick(w.rng, spellings[0], spellings[0], spellings[1])
}

// remark returns a text that fits any field, and now and then holds the secret.
func (w *world) remark() string {
	if w.oneIn(4) {
		if text := w.careless(); len(text) < 500 {
			return text
		}
	}
	return "Nothing special."
}

func holdsSecret(data []byte) bool {
	for _, spelling := range spellings {
		if bytes.Contains(data, []byte(spelling[:piece])) || bytes.Contains(data, []byte(spelling[len(spelling)-piece:])) {
			return true
		}
	}
	return false
}

// checkStored sees all that is sent to the store, also what a lost race discards or a later write replaces.
func (w *world) checkStored(where string, data []byte) {
	if holdsSecret([]byte(where)) || holdsSecret(data) || bytes.Contains(data, []byte(signingKey)) {
		w.fail(noSecret, "%s holds %s", where, bytes.ReplaceAll(data, []byte("xxxxxxxx"), nil))
	}
	for _, a := range w.senders.addresses {
		if bytes.Contains(data, a.signature()) {
			w.fail(noSecret, "%s holds the address %s: %s", where, a.url, data)
		}
	}
	if bytes.Contains(data, []byte(companion)) {
		w.seen["stored beside a secret"]++
	}
}

// checkSent: a step is sent what was written or nothing, never what redaction left of it.
func (w *world) checkSent(run, step string, input []byte) {
	if bytes.Contains(input, []byte("[redacted")) {
		w.fail(sentUnchanged, "run %s sent step %s %s", run, step, input)
	}
}
