// Package tier has one [Tier] for each way to enforce a plan. A new tier is a
// type here, an entry in [Of] and [Candidates], and a name in package spec.
package tier
