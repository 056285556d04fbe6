package access

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/crypto/argon2"
)

// mosquitto_passwd 2.0.11 made these from the password "pässword".
const (
	sha512Hash = "$6$og5JgR/HuW3TdSBP$ejxy4YnmuPsITFUOnP1yQDQKPf/bwHyvuNKio0YqUX67Ce962gYkiCcejpo/1vwPmwm9gso3dK9AsNr/h/6Srw=="
	pbkdf2Hash = "$7$101$zEHHdrFSG50LnbEi$MzAkgnnueDIQN3SItsie+iDFtapJDV+XTPjk/HXq08zl+rCza70I88ZWQH7c3Km+lqNdF2QVEufYxRAphXen7w=="
)

func TestEachLayoutOfHash(t *testing.T) {
	salt, encode := []byte(strings.Repeat("s", 64)), base64.RawStdEncoding.EncodeToString
	argon2Hash := fmt.Sprintf("$argon2id$v=19$m=64,t=2,p=1$%s$%s", encode(salt), encode(argon2.IDKey([]byte("pässword"), salt, 2, 64, 1, 64)))
	file, err := ReadPasswords(writeFile(t, fmt.Sprintf("\ufeff#off:%s\r\nno colon\r\n six : %[1]s \r\nseven:%s\nargon:%s", sha512Hash, pbkdf2Hash, argon2Hash)))
	must(t, err)
	must(t, file.Set("own", []byte("pässword")))
	users := newAccounts(file, nil)
	for user, known := range map[string]bool{"six": true, "seven": true, "argon": true, "own": true, "#off": false, "off": false, "": false} {
		for _, password := range []string{"password", "pässword", "", "pässword"} {
			if err := users.check(t.Context(), newSlots(), user, []byte(password)); (err == nil) != (known && password == "pässword") {
				t.Errorf("%q with %q: %v", user, password, err)
			}
		}
	}
}

func TestABadPasswordLineIsNamedAndNotShown(t *testing.T) {
	for line, want := range map[string]string{
		"b:secret": "mosquitto_passwd -U", "b:": "not hashed", "a:" + sha512Hash: "on line 1", ":" + sha512Hash: "name is empty",
		"b:" + pbkdf2Hash[:60]: "damaged", "b:$6$secret$secret./": "damaged", "b:$7$0$secret$secret": "iterations",
		"b:$argon2id$v=19$m=99999999,t=1,p=1$secret$secret": "m up to", "b:$argon2id$v=19$m=64,t=0,p=0$secret$secret": "t from 1",
	} {
		_, err := ReadPasswords(writeFile(t, "a:"+sha512Hash+"\n"+line))
		if err == nil || !strings.Contains(err.Error(), "file:2: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestAFloodOnOneNameDelaysAnotherByOneHash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := &Passwords{}
		for _, user := range []string{"victim", "known", "new"} {
			must(t, file.Set(user, []byte("right")))
		}
		users, slots, finish := newAccounts(file, nil), make(chan struct{}, 1), make(chan struct{})
		must(t, users.check(t.Context(), slots, "known", []byte("right")))
		users.byName["victim"].line.hash.derive = func(_, _ []byte) []byte {
			<-finish
			return nil
		}
		expectRefused := func(err error) {
			if err == nil {
				t.Error("a guess was let in")
			}
		}
		const guesses = 50
		guessed, entered := make(chan error, guesses), make(chan error)
		for range guesses {
			go func() { guessed <- users.check(context.Background(), slots, "victim", []byte("wrong")) }()
		}
		synctest.Wait()
		must(t, users.check(t.Context(), slots, "known", []byte("right")))
		go func() { entered <- users.check(t.Context(), slots, "new", []byte("right")) }()
		synctest.Wait()
		finish <- struct{}{}
		must(t, <-entered)

		expectRefused(<-guessed)
		if err := <-guessed; !errors.Is(err, ErrBusy) {
			t.Errorf("a log-in that never got its turn: %v", err)
		}
		close(finish)
		for range guesses - 2 {
			expectRefused(<-guessed)
		}
	})
}
