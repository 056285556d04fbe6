package main

import (
	"os"
	"runtime/debug"
	"runtime/pprof"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/sealmq/sealmq/internal/node"
)

func newStartCommand() *cobra.Command {
	var dir, profile string
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Run one node until it is interrupted",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := node.OpenHome(dir)
			if err != nil {
				return err
			}
			if profile != "" {
				file, err := os.Create(profile)
				if err != nil {
					return err
				}
				defer file.Close()
				if err := pprof.StartCPUProfile(file); err != nil {
					return err
				}
				defer pprof.StopCPUProfile()
			}
			tuneGC()
			logger := newLogger(cmd.ErrOrStderr())
			return node.Run(cmd.Context(), []*node.Home{home}, logger, func() {
				logger.Info("ready", zap.String("node", home.Self.Name), zap.String("member", home.Self.Member),
					zap.String("mqtt", home.Config.MQTT.Listen), zap.String("http", home.Config.HTTP.Listen))
			})
		},
	}
	cmd.Flags().StringVar(&dir, "home", ".", "the node's directory, as written by testnet")
	cmd.Flags().StringVar(&profile, "cpu-profile", "", "write a CPU profile to this `file` on exit")
	return cmd
}

// tuneGC trades some memory for rate: a node's heap is mostly bounded caches, which each collection must walk.
func tuneGC() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
}
