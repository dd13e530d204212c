package sim

import (
	"maps"
	"slices"
	"strings"
)

const (
	maxLabelLength = 63
	reservedPrefix = "stackit-"

	// IaaS accepts a slash in keys although its OpenAPI file forbids it. The load
	// balancer API does not.
	labelPunctuation   = "-_."
	iaasKeyPunctuation = labelPunctuation + "/"
)

// The labels that the cloud adds by itself.
const (
	projectLabel = "stackit_project_id"
	backupLabel  = "src_backup_id"
)

// Labels are a resource's labels. The model replaces such a map and never
// changes one.
type Labels map[string]string

// LabelPatch is labels as IaaS receives them: null removes a key.
type LabelPatch map[string]*string

func (p LabelPatch) check() error {
	return checkLabels(p.apply(nil), iaasKeyPunctuation)
}

func (p LabelPatch) apply(to Labels) Labels { return merge(to, p) }

// merge returns a copy of base with patch's keys set, or removed where null.
func merge[M ~map[string]V, V any](base M, patch map[string]*V) M {
	out := make(M, len(base)+len(patch))
	maps.Copy(out, base)
	for key, value := range patch {
		if value == nil {
			delete(out, key)
		} else {
			out[key] = *value
		}
	}
	return out
}

func checkLabels(labels Labels, keyPunctuation string) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		value := labels[key]
		switch {
		case !isLabelText(key, keyPunctuation):
			return invalid("label key %q is not valid", key)
		case strings.HasPrefix(key, reservedPrefix):
			return invalid("label key %q has the reserved prefix %s", key, reservedPrefix)
		case value != "" && !isLabelText(value, labelPunctuation):
			return invalid("value %q of label %q is not valid", value, key)
		}
	}
	return nil
}

// isLabelText reports whether s is letters and digits, with any of the given
// punctuation between them, and of a label's length.
func isLabelText(s, punctuation string) bool {
	if s == "" || len(s) > maxLabelLength {
		return false
	}
	for i := range len(s) {
		b := s[i]
		alphanumeric := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
		inner := 0 < i && i < len(s)-1 && strings.IndexByte(punctuation, b) >= 0
		if !alphanumeric && !inner {
			return false
		}
	}
	return true
}

type label struct{ key, value string }

// selector matches the resources that have all of its labels.
type selector []label

// parseSelector accepts only comma-separated key=value terms, since nothing
// else of the real grammar is known.
func parseSelector(text string) (selector, error) {
	if text == "" {
		return nil, nil
	}
	var sel selector
	for term := range strings.SplitSeq(text, ",") {
		key, value, ok := strings.Cut(term, "=")
		if !ok || !isLabelText(key, iaasKeyPunctuation) || value != "" && !isLabelText(value, labelPunctuation) {
			return nil, invalid("label selector term %q is not key=value", term)
		}
		sel = append(sel, label{key, value})
	}
	return sel, nil
}

func (s selector) matches(labels Labels) bool {
	for _, l := range s {
		value, ok := labels[l.key]
		if !ok || value != l.value {
			return false
		}
	}
	return true
}
