package access

import (
	"testing"

	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/rawmqtt"
)

func (c closed) testTokens(t *testing.T) {
	clerk := rpcAs(t, c.home, "clerk")
	for _, request := range []rpc.TokenRequest{{Read: []string{"org0/#"}}, {Write: []string{"org0/+/a"}}, {Read: []string{"$ledger/#"}}} {
		_, err := clerk.IssueToken(t.Context(), request)
		expectDenied(t, err)
	}
	_, err := rpcAs(t, c.home, "admin").IssueToken(t.Context(), rpc.TokenRequest{Write: []string{"org1/#"}})
	expectDenied(t, err)

	request := rpc.TokenRequest{Read: []string{"org0/public/phone/out"}, Write: []string{"org0/public/phone/in"}}
	token, err := clerk.IssueToken(t.Context(), request)
	must(t, err)
	phone := rawmqtt.Connect(t, c.home.MQTT, withLogin(hello(t, "phone"), "anything", token.Token))
	phone.Subscribe("org0/public/phone/#", 1)
	phone.Publish("org0/public/phone/in", "x", 1)
	expectRefusedPublish(t, phone, "org0/public/phone/out")
	connect(t, c.home, "clerk").Publish("org0/public/phone/out", "x", 1)
	expectTopics(t, phone, "org0/public/phone/out")

	expectConnack(t, c.home.MQTT, withLogin(hello(t, "clerk"), "clerk", token.Token), notAuthorized) // its issuer's client id
	expectConnack(t, c.partner.MQTT, withLogin(hello(t, "elsewhere"), "clerk", token.Token), notAuthorized)
	expectConnack(t, c.home.MQTT, withLogin(hello(t, "forged"), "clerk", token.Token[:len(token.Token)-8]+"AAAAAAAA"), notAuthorized)

	bearer := clientWith(t, c.home, rpc.Login{Token: token.Token})
	record, err := bearer.DeliverTransaction(t.Context(), rpc.Message{Topic: "org0/public/phone/in", Payload: []byte("x")})
	if err != nil || record.Content != nil {
		t.Errorf("a token that may only write there got %+v, %v", record, err)
	}
	_, err = bearer.IssueToken(t.Context(), request)
	expectDenied(t, err)
	_, err = bearer.GetCharter(t.Context())
	expectDenied(t, err)
}

func (c closed) testTokenExpiry(t *testing.T) {
	token, err := rpcAs(t, c.home, "clerk").IssueToken(t.Context(), rpc.TokenRequest{Read: []string{"org0/public/a"}, Seconds: 3})
	must(t, err)
	phone := rawmqtt.Dial(t, c.home.MQTT, rawmqtt.V5)
	if phone.Handshake(withLogin(hello(t, "phone"), "", token.Token)).ReasonCode == 0 { // else a busy machine has let it expire already
		phone.ExpectDisconnect(notAuthorized)
	}
	expectConnack(t, c.home.MQTT, withLogin(hello(t, "late"), "", token.Token), notAuthorized)
	_, err = clientWith(t, c.home, rpc.Login{Token: token.Token}).GetCurrentBlockHeight(t.Context())
	expectDenied(t, err)
}
