//go:build linux && full

package sandbox

const fullRun = true
