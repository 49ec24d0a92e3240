package e2e

import (
	"slices"
	"testing"
	"time"
)

// ReportRatio reports the medians of our times and a baseline's, which should
// be taken in turns so that both meet the same load, and their ratio.
func ReportRatio(b *testing.B, baseline string, ours, theirs []time.Duration) {
	median := func(times []time.Duration) float64 {
		return float64(slices.Sorted(slices.Values(times))[len(times)/2]) / float64(time.Microsecond)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "µs")
	b.ReportMetric(median(theirs), baseline+"-µs")
	b.ReportMetric(median(ours)/median(theirs), "×"+baseline)
}
