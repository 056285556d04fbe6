// Command sealmq is an MQTT broker that several organisations run together.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal then ends the process at once
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "sealmq:", err)
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "sealmq",
		Short:         "An MQTT broker that orders, checks and records every message before it delivers it",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	})
	root.AddCommand(newDevCommand(), newTestnetCommand(), newStartCommand(), newHeightCommand(), newBlockCommand(), newContractCommand(), newVerifyCommand(), newAuditCommand(), newExportCommand(), newBenchCommand())
	root.AddCommand(newCertCommand(), newDeviceCommand())
	root.AddCommand(newInitCommand(), newGenesisCommand(), newJoinCommand(), newActCommand(), newCharterCommand())
	root.AddCommand(newUserCommand(), newTokenCommand())
	return root
}
