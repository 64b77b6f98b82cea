import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;
import org.apache.curator.framework.recipes.nodes.PersistentNode;
import org.apache.curator.retry.RetryForever;
import org.apache.zookeeper.AddWatchMode;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.OpResult;
import org.apache.zookeeper.Watcher.Event.EventType;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.client.ConnectStringParser;
import org.apache.zookeeper.client.HostProvider;

/** Starts recipes on the first of the hosts, creates /java/ready, and finishes them once /java/go exists. */
public class Recipes {
    static final int PATIENCE_S = 60;
    static final ExecutorService THREADS = Executors.newCachedThreadPool();

    /** What is left of a recipe for after the leader change. */
    interface Rest {
        void run() throws Exception;
    }

    public static void main(String[] arguments) {
        try (CuratorFramework first = connect(arguments[0]); CuratorFramework second = connect(arguments[0])) {
            List<Rest> rests = List.of(
                plainClient(first), mutex(first, second), semaphore(first, second), latch(first, second),
                cache(first, second), counter(first, second), barrier(first, second), ephemeral(first));
            // In the background, since the reply may die with the leader.
            first.create().inBackground().forPath("/java/ready");
            await("/java/go", () -> first.checkExists().forPath("/java/go") != null);
            await("the second client", () -> second.checkExists().forPath("/java/go") != null);
            for (Rest rest : rests) rest.run();
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    static Rest plainClient(CuratorFramework curator) throws Exception {
        ZooKeeper client = curator.getZookeeperClient().getZooKeeper();
        BlockingQueue<String> events = new LinkedBlockingQueue<>();
        client.addAuthInfo("digest", bytes("ann:secret"));
        client.create("/java/plain", bytes("mine"), Ids.CREATOR_ALL_ACL, CreateMode.CONTAINER);
        client.create("/java/plain/own", null, Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);
        client.addWatch("/java/plain", event -> {
            if (event.getType() != EventType.None) events.add(event.getType() + " " + event.getPath());
        }, AddWatchMode.PERSISTENT_RECURSIVE);
        return () -> {
            expect(client.getEphemerals("/java/plain"), List.of("/java/plain/own"));
            client.multi(List.of(
                Op.create("/java/plain/ttl", null, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT_WITH_TTL.toFlag(), 600_000),
                Op.delete("/java/plain/own", 0)));
            expect(events.poll(PATIENCE_S, SECONDS), "NodeCreated /java/plain/ttl");
            expect(events.poll(PATIENCE_S, SECONDS), "NodeDeleted /java/plain/own");
            List<OpResult> reads = client.multi(List.of(Op.getData("/java/plain"), Op.getChildren("/java/plain")));
            expect(new String(((OpResult.GetDataResult) reads.get(0)).getData(), UTF_8), "mine");
            expect(((OpResult.GetChildrenResult) reads.get(1)).getChildren(), List.of("ttl"));
            expect(client.getAllChildrenNumber("/java/plain"), 1);
        };
    }

    static Rest mutex(CuratorFramework first, CuratorFramework second) throws Exception {
        InterProcessMutex held = new InterProcessMutex(first, "/java/mutex");
        held.acquire();
        Future<Boolean> waiter = THREADS.submit(
            () -> new InterProcessMutex(second, "/java/mutex").acquire(PATIENCE_S, SECONDS));
        await("a waiter for the mutex", () -> held.getParticipantNodes().size() == 2);
        return () -> {
            expect(waiter.isDone(), false);
            held.release();
            expect(waiter.get(), true);
        };
    }

    static Rest semaphore(CuratorFramework first, CuratorFramework second) throws Exception {
        Collection<Lease> leases = new InterProcessSemaphoreV2(first, "/java/semaphore", 2).acquire(2);
        return () -> {
            InterProcessSemaphoreV2 other = new InterProcessSemaphoreV2(second, "/java/semaphore", 2);
            expect(other.acquire(200, MILLISECONDS), null);
            leases.iterator().next().close();
            expect(other.acquire(PATIENCE_S, SECONDS) != null, true);
        };
    }

    static Rest latch(CuratorFramework first, CuratorFramework second) throws Exception {
        List<LeaderLatch> latches = new ArrayList<>();
        for (CuratorFramework client : List.of(first, second)) {
            LeaderLatch latch = new LeaderLatch(client, "/java/latch");
            latch.start();
            latches.add(latch);
        }
        Callable<Boolean> settled = () -> latches.get(0).getParticipants().size() == 2
            && latches.get(0).hasLeadership() != latches.get(1).hasLeadership();
        await("one leader of the latch", settled);
        return () -> {
            // A latch gives up its leadership while it is disconnected, so either may have it now.
            await("one leader of the latch again", settled);
            latches.remove(latches.get(0).hasLeadership() ? 0 : 1).close();
            expect(latches.get(0).await(PATIENCE_S, SECONDS), true);
        };
    }

    static Rest cache(CuratorFramework first, CuratorFramework second) throws Exception {
        CuratorCache cache = CuratorCache.build(first, "/java/cache");
        cache.start();
        second.create().creatingParentsIfNeeded().forPath("/java/cache/deep/old", bytes("1"));
        await("the cache to fill", () -> cache.get("/java/cache/deep/old").isPresent());
        return () -> {
            second.transaction().forOperations(
                second.transactionOp().delete().forPath("/java/cache/deep/old"),
                second.transactionOp().create().forPath("/java/cache/deep/new", bytes("2")));
            await("the cache to follow", () -> cache.get("/java/cache/deep/old").isEmpty()
                && cache.get("/java/cache/deep/new").isPresent());
            expect(new String(cache.get("/java/cache/deep/new").get().getData(), UTF_8), "2");
        };
    }

    static Rest counter(CuratorFramework first, CuratorFramework second) throws Exception {
        DistributedAtomicLong counter = new DistributedAtomicLong(first, "/java/counter", new RetryForever(5));
        expect(counter.add(100L).postValue(), 100L);
        return () -> {
            DistributedAtomicLong rival = new DistributedAtomicLong(second, "/java/counter", new RetryForever(5));
            List<Callable<Boolean>> increments = new ArrayList<>();
            for (int i = 0; i < 5; i++) {
                increments.add(() -> counter.increment().succeeded());
                increments.add(() -> rival.increment().succeeded());
            }
            for (Future<Boolean> done : THREADS.invokeAll(increments)) expect(done.get(), true);
            expect(counter.increment().postValue(), 111L);
        };
    }

    static Rest barrier(CuratorFramework first, CuratorFramework second) throws Exception {
        DistributedBarrier barrier = new DistributedBarrier(first, "/java/barrier");
        barrier.setBarrier();
        Future<Boolean> waiter = THREADS.submit(
            () -> new DistributedBarrier(second, "/java/barrier").waitOnBarrier(PATIENCE_S, SECONDS));
        return () -> {
            expect(waiter.isDone(), false);
            barrier.removeBarrier();
            expect(waiter.get(), true);
        };
    }

    static Rest ephemeral(CuratorFramework client) throws Exception {
        long session = client.getZookeeperClient().getZooKeeper().getSessionId();
        PersistentNode node = new PersistentNode(client, CreateMode.EPHEMERAL, false, "/java/member", bytes(""));
        node.start();
        expect(node.waitForInitialCreate(PATIENCE_S, SECONDS), true);
        return () -> {
            expect(client.checkExists().forPath("/java/member").getEphemeralOwner(), session);
            client.delete().forPath("/java/member");
            await("the node to be put back", () -> client.checkExists().forPath("/java/member") != null);
        };
    }

    static CuratorFramework connect(String hosts) throws InterruptedException {
        CuratorFramework client = CuratorFrameworkFactory.builder()
            .connectString(hosts)
            .sessionTimeoutMs(30_000)
            .retryPolicy(new RetryForever(50))
            .zookeeperFactory((ignored, timeout, watcher, readOnly) ->
                new ZooKeeper(hosts, timeout, watcher, readOnly, new InOrder(hosts)))
            .build();
        client.start();
        expect(client.blockUntilConnected(PATIENCE_S, SECONDS), true);
        return client;
    }

    /** The default shuffles the hosts, and then the client might not be on the member that dies. */
    static class InOrder implements HostProvider {
        final List<InetSocketAddress> hosts;
        int turn;

        InOrder(String hosts) {
            this.hosts = new ConnectStringParser(hosts).getServerAddresses();
        }

        public int size() {
            return hosts.size();
        }

        public InetSocketAddress next(long spinDelay) {
            InetSocketAddress host = hosts.get(turn++ % size());
            return new InetSocketAddress(host.getHostString(), host.getPort());
        }

        public void onConnected() {}

        public boolean updateServerList(Collection<InetSocketAddress> published, InetSocketAddress current) {
            return false;
        }
    }

    static void await(String what, Callable<Boolean> holds) throws Exception {
        long deadline = System.nanoTime() + SECONDS.toNanos(PATIENCE_S);
        while (!holds.call()) {
            if (System.nanoTime() > deadline) throw new AssertionError("waited in vain for " + what);
            Thread.sleep(50);
        }
    }

    static void expect(Object actual, Object expected) {
        if (!Objects.equals(actual, expected)) throw new AssertionError("expected " + expected + ", got " + actual);
    }

    static byte[] bytes(String text) {
        return text.getBytes(UTF_8);
    }
}
