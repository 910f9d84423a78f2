// Defines what the seeds use. fuzz/seeds adds the names that their compilers ask a runtime for.
int outside(int n) { return n + 1; }
int outside_data = 1;
_Thread_local int outside_local = 2;
