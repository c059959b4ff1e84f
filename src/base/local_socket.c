#include "base/local_socket.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int open_named(const char *name, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    if (listens ? bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0
                : connect(fd, (struct sockaddr *)&address, size) == 0)
        return fd;
    close(fd);
    return -1;
}

int local_socket_listen(const char *name)
{
    return open_named(name, true);
}

int local_socket_connect(const char *name)
{
    return open_named(name, false);
}

bool local_socket_is_own_users(int connection)
{
    struct ucred peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

bool local_socket_has_word(int connection, int patience_ms)
{
    int ready;
    do
        ready = poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, patience_ms);
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

bool local_socket_say(int connection)
{
    return send(connection, "", 1, MSG_NOSIGNAL) == 1;
}

bool local_socket_hear(int connection, int patience_ms)
{
    return local_socket_has_word(connection, patience_ms) && read(connection, &(char){0}, 1) == 1;
}

struct word_with_fd {
    char byte;
    struct iovec bytes;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct msghdr message_of(struct word_with_fd *word)
{
    word->bytes = (struct iovec){.iov_base = &word->byte, .iov_len = 1};
    return (struct msghdr){.msg_iov = &word->bytes,
                           .msg_iovlen = 1,
                           .msg_control = word->control,
                           .msg_controllen = sizeof word->control};
}

bool local_socket_send_fd(int connection, int fd)
{
    struct word_with_fd word = {0};
    struct msghdr message = message_of(&word);
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return sendmsg(connection, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

int local_socket_receive_fd(int connection, int patience_ms)
{
    struct word_with_fd word = {0};
    struct msghdr message = message_of(&word);
    int fd = -1;
    if (!local_socket_has_word(connection, patience_ms) || recvmsg(connection, &message, MSG_CMSG_CLOEXEC) != 1)
        return -1;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
    return fd;
}
