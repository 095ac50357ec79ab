"""The nurse navigators' worklist: every patient with a nodule, the most pressing first."""
