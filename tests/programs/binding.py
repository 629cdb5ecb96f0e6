"""The calls of binding.cpp, through mpi4py."""

from array import array

from mpi4py import MPI

sent, received = array("i", [0] * 100), array("i", [0] * 100)
rank = MPI.COMM_WORLD.Get_rank()
reversed_world = MPI.COMM_WORLD.Split(0, -rank)
triple = MPI.INT.Create_contiguous(3).Commit()
request = reversed_world.Isend([sent, 5, triple], rank)
reversed_world.Recv([received, 20, triple], MPI.ANY_SOURCE, 0, MPI.Status())
request.Wait()
reversed_world.Allgather(MPI.IN_PLACE, [received, 7, MPI.INT])
blocks = ([4, 4], [0, 4])
reversed_world.Alltoallv([sent, blocks, MPI.INT], [received, blocks, MPI.INT])
