// Package analyze turns a log of attempts into findings: which budget binds, who
// fills it, how history grows, what would help and what to ask for. [Run] gives the
// weekly [Result], [Replay] tries a scenario, and [Explain] accounts for one attempt.
// Package findings has the types of what they return, and docs/method.md every formula.
package analyze
