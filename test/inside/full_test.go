//go:build full

package inside

func init() { setups = append(setups, setup{"namespaces", false}, setup{"landlock", false}) }
