/* Starts on the first of the hosts, creates /c/ready, and goes on when its watch reports /c/go. */
#define THREADED
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zookeeper/zookeeper.h>

#define EXPECT(holds) ((holds) ? (void)0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #holds), exit(1)))

struct watch {
  int type;
  sem_t fired;
};

static sem_t connected;

static void on_session(zhandle_t *zk, int type, int state, const char *path, void *context) {
  EXPECT(state != ZOO_EXPIRED_SESSION_STATE && state != ZOO_AUTH_FAILED_STATE);
  if (type == ZOO_SESSION_EVENT && state == ZOO_CONNECTED_STATE) sem_post(&connected);
}

static void on_change(zhandle_t *zk, int type, int state, const char *path, void *context) {
  struct watch *watch = context;
  if (type == ZOO_SESSION_EVENT) return;
  watch->type = type;
  sem_post(&watch->fired);
}

static int next_change(struct watch *watch) {
  EXPECT(sem_wait(&watch->fired) == 0);
  return watch->type;
}

static void change_in_one_step(zhandle_t *zk) {
  char name[64];
  struct Stat stat;
  zoo_op_t ops[3];
  zoo_op_result_t results[3];
  zoo_create_op_init(&ops[0], "/c/secret/n-", "", 0, &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT_SEQUENTIAL, name, sizeof name);
  zoo_set_op_init(&ops[1], "/c/secret", "after", 5, -1, &stat);
  zoo_check_op_init(&ops[2], "/c/secret", 7);
  EXPECT(zoo_multi(zk, 3, ops, results) == ZBADVERSION);
  zoo_check_op_init(&ops[2], "/c/secret", 1);
  EXPECT(zoo_multi(zk, 3, ops, results) == ZOK);
  EXPECT(strcmp(name, "/c/secret/n-0000000000") == 0 && stat.version == 1 && stat.numChildren == 1);
}

int main(int count, char **arguments) {
  struct watch go, data, children;
  struct String_vector names;
  struct ACL_vector acls;
  struct Stat stat;
  char value[16];
  int length = sizeof value;
  sem_t *signals[] = {&connected, &go.fired, &data.fired, &children.fired};
  for (int i = 0; i < 4; i++) sem_init(signals[i], 0, 0);

  EXPECT(count == 2);
  zoo_deterministic_conn_order(1);
  zhandle_t *zk = zookeeper_init(arguments[1], on_session, 30000, NULL, NULL, 0);
  EXPECT(zk != NULL && sem_wait(&connected) == 0);
  int64_t session = zoo_client_id(zk)->client_id;
  EXPECT(zoo_add_auth(zk, "digest", "ann:secret", 10, NULL, NULL) == ZOK);
  EXPECT(zoo_create(zk, "/c/secret", "before", 6, &ZOO_CREATOR_ALL_ACL, ZOO_PERSISTENT, NULL, 0) == ZOK);
  EXPECT(zoo_create2(zk, "/c/null", NULL, -1, &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT, NULL, 0, &stat) == ZOK);
  EXPECT(zoo_wget(zk, "/c/secret", on_change, &data, value, &length, &stat) == ZOK && length == 6);
  EXPECT(zoo_wget_children(zk, "/c/secret", on_change, &children, &names) == ZOK && names.count == 0);
  EXPECT(zoo_wexists(zk, "/c/go", on_change, &go, &stat) == ZNONODE);
  EXPECT(zoo_create(zk, "/c/member", "", 0, &ZOO_OPEN_ACL_UNSAFE, ZOO_EPHEMERAL, NULL, 0) == ZOK);
  /* The reply may die with the leader. */
  zoo_create(zk, "/c/ready", "", 0, &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT, NULL, 0);

  EXPECT(next_change(&go) == ZOO_CREATED_EVENT);
  EXPECT(sem_trywait(&connected) == 0);
  EXPECT(zoo_exists(zk, "/c/member", 0, &stat) == ZOK && stat.ephemeralOwner == session);
  EXPECT(zoo_get(zk, "/c/null", 0, value, &length, &stat) == ZOK && length == -1);
  EXPECT(zoo_get_acl(zk, "/c/secret", &acls, &stat) == ZOK && acls.count == 1);
  EXPECT(strcmp(acls.data[0].id.scheme, "digest") == 0);
  EXPECT(sem_trywait(&data.fired) != 0 && sem_trywait(&children.fired) != 0);
  change_in_one_step(zk);
  EXPECT(next_change(&data) == ZOO_CHANGED_EVENT && next_change(&children) == ZOO_CHILD_EVENT);
  EXPECT(zoo_delete(zk, "/c/secret", -1) == ZNOTEMPTY);
  EXPECT(zookeeper_close(zk) == ZOK);
  return 0;
}
