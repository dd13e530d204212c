package iaas

import (
	"bytes"
	"encoding/base64"
)

// A value is dropped as user data if its length is between these. Label and metadata
// values, which could have the same key, are shorter.
const (
	minUserDataBytes = 256
	maxUserDataBytes = 1 << 20
)

var userDataKey = []byte(`"userData":`)

// dropUserData is a [transport.Trimmer] that empties servers' user data. The client
// never uses it, and it is nearly all of a detailed list.
func dropUserData(body []byte, from int) (rest []byte, resume int) {
	kept := body[:from]
	unread := body[from:]
	for {
		i := bytes.Index(unread, userDataKey)
		if i < 0 {
			// The last bytes may be the start of a key, so the next call must scan them again.
			return append(kept, unread...), len(kept) + max(0, len(unread)-len(userDataKey))
		}
		after := unread[i+len(userDataKey):]
		value, isString := bytes.CutPrefix(bytes.TrimLeft(after, " "), []byte(`"`))
		end := bytes.IndexByte(value, '"')
		if (len(value) == 0 || isString && end < 0) && len(after) <= maxUserDataBytes {
			return append(kept, unread...), len(kept) + i
		}
		kept = append(kept, unread[:len(unread)-len(value)]...)
		unread = value
		if isString && end >= minUserDataBytes && value[end-1] != '\\' {
			unread = value[end:]
		}
	}
}

// Secrets returns the forms in which the API could repeat a server's user data.
func Secrets(userData []byte) []string {
	return []string{base64.StdEncoding.EncodeToString(userData), string(userData)}
}
