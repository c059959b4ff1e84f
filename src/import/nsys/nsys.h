/* Nsight Systems: its SQLite exports, and its own reports by way of `nsys export`. */
#pragma once
#include "import/database/database.h"

bool nsys_owns(const struct database *database);
void nsys_read(struct database *database);

int nsys_report_probe(struct slice head);
bool nsys_report_read(struct import *import, struct error *error);

/* host.c and mpi.c */
void nsys_read_host(struct database *database);
void nsys_read_ranks(struct database *database);
void nsys_read_mpi(struct database *database);
