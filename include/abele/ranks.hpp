// The processes that a launcher such as mpirun started together are the ranks of one job.
//
// Under a launcher, the first of these calls starts MPI, and waits until all ranks have done so.
// Without a launcher there is one rank, and MPI is never loaded.
//
// A Trainer joins the job by itself. The ranks share the work of its train, trainBatch and
// evaluate: all must make those calls with the same arguments, and get the same results. Only rank
// 0 writes files.

#pragma once

namespace abele {

/// This process's number, from 0.
int rank();
int rankCount();

}  // namespace abele
