/* Sockets between gpuline's own processes on one machine. Their names are abstract, so they leave nothing
 * behind. A *word* is one byte, whose meaning is its place in the conversation. */
#pragma once
#include <stdbool.h>

/* Each gives -1 on failure, and never waits. */
int local_socket_listen(const char *name);
int local_socket_connect(const char *name);

bool local_socket_is_own_users(int connection);

/* Also true if the other side has gone. A patience of -1 has no end. */
bool local_socket_has_word(int connection, int patience_ms);

bool local_socket_say(int connection);
bool local_socket_hear(int connection, int patience_ms);

/* A word that carries a descriptor. The second gives -1 if none came. */
bool local_socket_send_fd(int connection, int fd);
int local_socket_receive_fd(int connection, int patience_ms);
