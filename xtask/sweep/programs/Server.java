import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;

/** Answers each request with its path while it waits at the gate, and then works. */
public final class Server {
    private Server() {}

    private static void answer(HttpExchange exchange) throws IOException {
        byte[] body = (exchange.getRequestURI() + "\n").getBytes();
        exchange.sendResponseHeaders(200, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }

    private static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 8080), 0);
        ExecutorService pool = Executors.newFixedThreadPool(3);
        server.createContext("/", Server::answer);
        server.setExecutor(pool);
        server.start();
        Files.createFile(Path.of(System.getenv("READY")));
        System.in.readAllBytes();
        server.stop(0);
        pool.shutdown();

        IntStream numbers = IntStream.range(0, 1_000_000).parallel();
        System.out.println(numbers.mapToLong(n -> Integer.toString(n).hashCode()).sum());
        System.gc();
        try {
            overflow(0);
        } catch (StackOverflowError error) {
            System.out.println("overflow");
        }
        System.exit(new ProcessBuilder("seq", "3").inheritIO().start().waitFor());
    }
}
