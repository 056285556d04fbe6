package rpc

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
)

// Governance is a network's charter and the way to change it.
type Governance interface {
	Charter() *governance.Charter
	// ReviewAct says how an act stands, or why it cannot take effect.
	ReviewAct(file []byte) (governance.Standing, error)
	// SubmitAct blocks until the act is committed. Its errors wrap ledger.ErrRefused if the act was not recorded for a fault of its own.
	SubmitAct(ctx context.Context, file []byte) (*ledger.Record, error)
}

type actParams struct {
	Act jsontext.Value `json:"act" want:"an act, as sealmq act propose writes it"`
}

func (s *service) charter(ctx context.Context, _ none) (governance.Charter, *Error) {
	return *s.Governance.Charter(), checkGovernance(ctx)
}

func (s *service) reviewAct(ctx context.Context, p actParams) (governance.Standing, *Error) {
	if err := checkGovernance(ctx); err != nil {
		return governance.Standing{}, err
	}
	standing, err := s.Governance.ReviewAct(p.Act)
	if err != nil {
		return standing, errorf(CodeInvalidParams, "%v", err)
	}
	return standing, nil
}

func (s *service) submitAct(ctx context.Context, p actParams) (Record, *Error) {
	if err := checkGovernance(ctx); err != nil {
		return Record{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	switch record, err := s.Governance.SubmitAct(ctx, p.Act); {
	case err == nil:
		return newViewer(ctx).show(record), nil
	case errors.Is(err, ledger.ErrRefused):
		return Record{}, errorf(CodeInvalidParams, "%v", err)
	default:
		return Record{}, errorf(CodeUnconfirmed, "the act was not confirmed: %v. The node may have no quorum (see /healthz); submitting it again is safe", err)
	}
}

// GetCharter returns the members, nodes and rights as they stand. It leaves out contracts and devices' keys.
func (c *Client) GetCharter(ctx context.Context) (*governance.Charter, error) {
	return charterMethod.call(ctx, c, none{})
}

// ReviewAct says whose approval an act needs and has, or why it cannot take effect.
func (c *Client) ReviewAct(ctx context.Context, act *governance.Act) (*governance.Standing, error) {
	file, err := act.JSON()
	if err != nil {
		return nil, err
	}
	return reviewActMethod.call(ctx, c, actParams{file})
}

// SubmitAct puts an approved act in force, and returns its record.
func (c *Client) SubmitAct(ctx context.Context, act *governance.Act) (*Record, error) {
	file, err := act.JSON()
	if err != nil {
		return nil, err
	}
	return submitActMethod.call(ctx, c, actParams{file})
}
