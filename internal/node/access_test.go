package node

import (
	"testing"
	"time"

	"github.com/sealmq/sealmq/internal/access"
)

func TestRightsEndInTheMiddleOfARequest(t *testing.T) {
	for name, tc := range map[string]struct {
		expires time.Time
		want    bool
	}{
		"no expiry": {time.Time{}, true},
		"not yet":   {time.Now().Add(time.Hour), true},
		"expired":   {time.Now().Add(-time.Second), false},
	} {
		c := rpcCaller{Caller: &access.Caller{Unchecked: true, Expires: tc.expires}}
		if c.MayRead("a") != tc.want || c.MayWrite("a") != tc.want {
			t.Errorf("%s: may read %v, may write %v", name, c.MayRead("a"), c.MayWrite("a"))
		}
	}
}
