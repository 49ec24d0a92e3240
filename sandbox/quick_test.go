//go:build linux && !full

package sandbox

// fullRun adds the slow cases.
const fullRun = false
