// Package analyze turns a table of attempts into findings: which budget binds,
// who fills it, how history grows, what would help and what to ask for. [Run]
// gives the weekly [Result], [Replay] tries a scenario, and [Explain] accounts
// for one attempt. docs/method.md has every formula.
package analyze
