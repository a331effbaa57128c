package definition

// Trigger starts a run from a webhook. A request path is "body.…" or "headers.<lower-case name>".
type Trigger struct {
	// Type is always "webhook".
	Type string `json:"type"`
	// Path begins with a slash.
	Path string      `json:"path"`
	Auth TriggerAuth `json:"auth"`
	// Filter holds the conditions that a request must all meet.
	Filter []TriggerFilter `json:"filter,omitempty"`
	// Dedup is nil when repeats are not detected.
	Dedup *TriggerDedup `json:"dedup,omitzero"`
	// ParamsMap is in file order.
	ParamsMap []TriggerParam `json:"params_map,omitempty"`
}

// TriggerAuth says how a request proves itself. Header names are lower case.
type TriggerAuth struct {
	// Mode is none, shared_secret, github, stripe or hmac.
	Mode       string `json:"mode"`
	SecretFrom string `json:"secret_from,omitzero"`
	Header     string `json:"header,omitzero"`
	// Algorithm (sha1, sha256, sha512) and Encoding (hex, base64) are set for hmac.
	Algorithm       string `json:"algorithm,omitzero"`
	Encoding        string `json:"encoding,omitzero"`
	TimestampHeader string `json:"timestamp_header,omitzero"`
	// MaxAgeSeconds is set for stripe and hmac; hmac applies it only with a TimestampHeader.
	MaxAgeSeconds int `json:"max_age_seconds,omitzero"`
}

// TriggerFilter passes a request whose value at Path is one of Values.
// A condition on a header has the path "headers.<name>".
type TriggerFilter struct {
	Path   string   `json:"path"`
	Values []string `json:"values"`
}

// TriggerDedup drops a request whose id was seen within TTLMinutes.
type TriggerDedup struct {
	IDFrom     string `json:"id_from"`
	TTLMinutes int    `json:"ttl_minutes"`
	// OnMissingID is skip or reject.
	OnMissingID string `json:"on_missing_id"`
}

// TriggerParam takes one of the run's params from a request path.
type TriggerParam struct {
	Name string `json:"name"`
	Path string `json:"path"`
}
