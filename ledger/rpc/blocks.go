package rpc

import (
	"cmp"
	"context"

	"github.com/sealmq/sealmq/ledger"
)

// Status is the result of GetStatus.
type Status struct {
	Node    string                   `json:"node"`
	Healthy bool                     `json:"healthy"`
	Problem string                   `json:"problem,omitzero"`
	Head    Head                     `json:"head"`
	Nodes   []ledger.ValidatorStatus `json:"nodes"`
}

// BlockList is the result of GetBlocks.
type BlockList struct {
	Blocks []Head `json:"blocks"`
}

type blockParams struct {
	Height uint64 `json:"height" want:"a whole number from 1 up" min:"1"`
}

type blocksParams struct {
	Height uint64 `json:"height,omitzero" want:"a whole number from 1 up: the newest block to list" min:"1"`
	Limit  uint64 `json:"limit,omitzero" want:"a whole number from 1 to 200" min:"1" max:"200"`
}

func (s *service) height(context.Context, none) (Head, *Error) {
	return headOf(s.ChainID, s.Ledger.Head()), nil
}

func (s *service) status(context.Context, none) (Status, *Error) {
	status := Status{Node: s.Node, Healthy: true, Head: headOf(s.ChainID, s.Ledger.Head()), Nodes: s.Network.Validators()}
	if problem := s.Network.Health(); problem != nil {
		status.Healthy, status.Problem = false, problem.Error()
	}
	return status, nil
}

func (s *service) checkHeight(height uint64) *Error {
	if newest := s.Ledger.Head().Height; height > newest {
		return errorf(CodeInvalidParams, "block %d does not exist yet: this node's newest is %d; ask for that or an earlier one", height, newest)
	}
	return nil
}

func (s *service) block(ctx context.Context, p blockParams) (Block, *Error) {
	if err := s.checkHeight(p.Height); err != nil {
		return Block{}, err
	}
	block, err := s.Ledger.Block(p.Height)
	if err != nil {
		return Block{}, unreadable(err)
	}
	records, view := make([]Record, 0, block.Size-block.First), newViewer(ctx)
	err = s.scan(block.First, block.Size, func(r *ledger.Record) bool {
		records = append(records, view.show(r))
		return true
	})
	return Block{Head: headOf(s.ChainID, block), Records: records}, unreadable(err)
}

func (s *service) blocks(_ context.Context, p blocksParams) (list BlockList, _ *Error) {
	if err := s.checkHeight(p.Height); err != nil {
		return list, err
	}
	for height := cmp.Or(p.Height, s.Ledger.Head().Height); height > 0 && uint64(len(list.Blocks)) < p.Limit; height-- {
		block, err := s.Ledger.Block(height)
		if err != nil {
			return list, unreadable(err)
		}
		list.Blocks = append(list.Blocks, headOf(s.ChainID, block))
	}
	return list, nil
}

// scan visits the records [from, until) until visit returns false.
func (s *service) scan(from, until uint64, visit func(*ledger.Record) bool) error {
	for from < until {
		run, err := s.Ledger.Read(from)
		if err != nil {
			return err
		}
		for i := 0; i < len(run) && from < until; i, from = i+1, from+1 {
			if !visit(&run[i]) {
				return nil
			}
		}
	}
	return nil
}
