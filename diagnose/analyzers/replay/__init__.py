"""One model of the recorded job, replayed as it was, with a fault fixed, or on other numbers of workers."""
