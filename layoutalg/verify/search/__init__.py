"""Looking for proofs, counterexamples and conditions. Nothing here is trusted: `Sequent` checks each step."""
