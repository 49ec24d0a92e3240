package broker

import (
	"strings"
	"testing"
)

func TestYamaScopes(t *testing.T) {
	for scope, allowed := range map[string]bool{"": true, "0": true, "1": true, "2": false, "3": false} {
		err := checkYama(scope)
		if (err == nil) != allowed {
			t.Errorf("scope %q: %v", scope, err)
		}
		if err != nil && !strings.Contains(err.Error(), "ptrace_scope="+scope) {
			t.Errorf("%q does not name the setting", err)
		}
	}
}
