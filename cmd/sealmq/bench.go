package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sealmq/sealmq/internal/bench"
)

func newBenchCommand() *cobra.Command {
	var cfg bench.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Load any MQTT broker and check what arrives",
		Long: `Load any MQTT broker or cluster with JSON sensor readings, and check what arrives.

The rate counts deliveries from the first publish to the last delivery. A delay runs
from a message's sending to its arrival. Order is checked for each publisher at each
subscriber. The exit status is 0 only if every message was acknowledged, and none
was missing, doubled or out of order.

A sealmq network records these messages for good, like any others.`,
		Example: `  sealmq bench
  sealmq bench --broker 127.0.0.1:1883,127.0.0.1:1884 --publishers 64 --inflight 512
  sealmq bench --publishers 1 --rate 10 --count 100 --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			bar := newBenchBar(cmd.ErrOrStderr())
			report, err := bench.Run(cmd.Context(), cfg, bar.show)
			bar.erase()
			if report == nil {
				return err
			}
			return errors.Join(err, showBenchReport(cmd.OutOrStdout(), report, asJSON))
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringSliceVar(&cfg.Brokers, "broker", []string{"127.0.0.1:1883"}, "`host:port` of a broker; give several to spread the clients over a cluster")
	f.IntVar(&cfg.Publishers, "publishers", 64, "publishing connections")
	f.IntVar(&cfg.Subscribers, "subscribers", 1, "subscribing connections, each of which gets every message")
	f.BoolVar(&cfg.Split, "split", false, "share the messages out among the subscribers instead")
	f.IntVar(&cfg.InFlight, "inflight", 64, "unacknowledged messages for each publisher, at QoS 1 and 2")
	f.IntVar(&cfg.Size, "size", 100, fmt.Sprintf("`bytes` in a payload, from %d", bench.MinSize))
	f.IntVar(&cfg.QoS, "qos", 1, "quality of service: 0, 1 or 2")
	f.Float64Var(&cfg.Rate, "rate", 0, "messages a second over all publishers (default no limit)")
	f.IntVar(&cfg.Topics, "topics", 0, "distinct topics (default one for each publisher)")
	f.StringVar(&cfg.Prefix, "prefix", "bench", "topics are <prefix>/site<n>/<n>/temp")
	f.DurationVar(&cfg.Duration, "duration", 10*time.Second, "how long to publish")
	f.Int64Var(&cfg.Count, "count", 0, "publish this many messages in all, instead of for a duration")
	f.DurationVar(&cfg.Timeout, "timeout", 10*time.Second, "give up when the broker has been silent for this long")
	f.StringVar(&cfg.Protocol, "mqtt", bench.MQTT311, "MQTT `version`: 3.1.1 or 5")
	f.StringVar(&cfg.Username, "user", "", "user name")
	f.StringVar(&cfg.Password, "password", "", "password")
	f.BoolVar(&asJSON, "json", false, "print the report as JSON")
	cmd.MarkFlagsMutuallyExclusive("duration", "count")
	return cmd
}

// benchBar shows a run's progress if it has a terminal. A failure to draw is no reason to stop the run.
type benchBar struct {
	bar       *progressbar.ProgressBar
	nextFrame time.Duration
}

const (
	benchBarSteps     = 100
	benchBarFrameTime = 200 * time.Millisecond
)

func newBenchBar(out io.Writer) *benchBar {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		out = io.Discard
	}
	return &benchBar{bar: progressbar.NewOptions(benchBarSteps,
		progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(false),
		progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd(),
		progressbar.OptionSetDescription("connecting"), progressbar.OptionSetRenderBlankState(true),
	)}
}

func (b *benchBar) show(p bench.Progress) {
	if p.Elapsed < b.nextFrame {
		return
	}
	b.nextFrame = p.Elapsed + benchBarFrameTime
	// A full bar is no longer redrawn, so the last step is kept for the messages still on their way.
	_ = b.bar.Set(int(p.Done * (benchBarSteps - 1)))
	b.bar.Describe(fmt.Sprintf("%d sent, %d delivered, %.0f/s", p.Sent, p.Delivered, float64(p.Delivered)/p.Elapsed.Seconds()))
}

func (b *benchBar) erase() { _ = b.bar.Clear() }

func showBenchReport(w io.Writer, r *bench.Report, asJSON bool) error {
	if asJSON {
		data, err := json.Marshal(r, jsontext.WithIndent("  "))
		if err == nil {
			_, err = fmt.Fprintf(w, "%s\n", data)
		}
		return err
	}
	var out strings.Builder
	c := r.Config
	fmt.Fprintf(&out, "load       MQTT %s, QoS %d, %d bytes; publishers %d, subscribers %d\n", c.Protocol, c.QoS, c.Size, c.Publishers, c.Subscribers)
	if c.QoS > 0 && r.InFlight < c.InFlight {
		fmt.Fprintf(&out, "in flight  %d for each publisher, the broker's Receive Maximum\n", r.InFlight)
	}
	fmt.Fprintf(&out, "sent       %d in %.2f s, %.0f a second; %d unacknowledged\n", r.Sent, r.Seconds, r.SentRate, r.Unacknowledged)
	if c.Subscribers > 0 {
		fmt.Fprintf(&out, "delivered  %d, %.0f a second\n", r.Delivered, r.DeliveredRate)
		fmt.Fprintf(&out, "delay      p50 %.2f ms, p99 %.2f ms, max %.2f ms\n", r.P50Millis, r.P99Millis, r.MaxMillis)
		fmt.Fprintf(&out, "checked    %d missing, %d doubled, %d out of order\n", r.Missing, r.Doubled, r.OutOfOrder)
	}
	if r.Foreign > 0 {
		fmt.Fprintf(&out, "ignored    %d messages that were not this run's\n", r.Foreign)
	}
	_, err := io.WriteString(w, out.String())
	return err
}
