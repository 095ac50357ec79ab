"""From a nodule's facts to its risks, its advice and the one question worth asking."""
