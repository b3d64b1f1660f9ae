using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using Reckon.Wire;
using static Reckon.Tests.Replication.FakeSession;

namespace Reckon.Tests.Replication
{
    /// <summary>Checks when the game's callbacks run and its calls complete, and what it may do from there.</summary>
    internal static class CallbackTests
    {
        [Test]
        public static void ACallMayBeAnsweredLaterAndFailsWhenTheClientIsDisposed()
        {
            using var session = new FakeSession();
            CallType<int, int> ask = session.Client.Call("ask", Codec.Int, Codec.Int);
            var answer = new TaskCompletionSource<int>();
            ask.HandleLater((_, _) => answer.Task);
            session.Welcome(new Map { ["messages"] = new[] { "ask", "other" } });
            session.Connection.Sent!.Clear();
            session.Receive(Encode(new Message { Kind = MessageKind.Call, Number = 7 }, Pack(1)));
            Assert.Equal(0, session.Connection.Sent.Count);
            answer.SetResult(5);
            session.Wait(1);
            session.Receive(Encode(new Message { Kind = MessageKind.Call, Index = 1, Number = 8 }, Pack(1)));
            Assert.SequenceEqual(new[] { "0d080705", "0d2808" }, session.Connection.Sent.Select(sent => Bytes.ToHex(sent.Data.AsSpan(0, sent.Data[1] == 8 ? 4 : 3))));

            Task<int> reply = ask.SendAsync(1);
            session.Client.Dispose();
            Assert.Equal(MessageFailure.NoReply, Assert.Throws<MessageException>(() => reply.GetAwaiter().GetResult()).Failure);
        }

        [Test]
        public static void ACallbackThatThrowsSpoilsNothingElse()
        {
            using var session = new FakeSession();
            var heard = new List<int>();
            session.Client.Event("say", Codec.Int).Received += (n, _) => heard.Add(n != 1 ? n : session.Client.Update() ? -1 : -2);
            session.Welcome(new Map { ["messages"] = new[] { "say" } });
            session.Receive(Encode(new Message { Kind = MessageKind.Event, Tick = 9 }, Pack(1)));
            session.Receive(Encode(new Message { Kind = MessageKind.Event, Tick = 9 }, Pack(2)));
            Assert.Contains("its own callbacks", Assert.Throws<InvalidOperationException>(() => session.Wait(2000)).Message);
            Assert.SequenceEqual(new[] { 2 }, heard);
            Assert.True(session.Client.Update(session.Now), "the client goes on");
        }

        [Test]
        public static void AWarningHandlerThatThrowsHidesNothing()
        {
            using var session = new FakeSession();
            session.Client.Event("one", Codec.Int);
            session.Client.Event("two", Codec.Int);
            session.Client.RoomJoined += _ => throw new InvalidOperationException("the first");
            session.Client.Warning += _ => throw new InvalidOperationException("a later one");
            Assert.Equal("the first", Assert.Throws<InvalidOperationException>(() => session.Welcome()).Message);
            Assert.Equal(2, session.Warnings.Count);
        }

        [Test]
        public static void TheTimeBeforeACallDoesNotCountTowardsItsTimeout()
        {
            using var session = new FakeSession();
            CallType<int, int> ask = session.Client.Call("ask", Codec.Int, Codec.Int);
            session.Welcome(new Map { ["messages"] = new[] { "ask" } });

            // The game loads a level for a minute, and makes the call just before it updates again.
            Task<int> reply = ask.SendAsync(1);
            session.Wait(60000);
            session.Wait(9999);
            Assert.True(!reply.IsCompleted, "the call waits");
            session.Wait(1);
            Assert.Contains("timed out", Assert.Throws<MessageException>(() => reply.GetAwaiter().GetResult()).Message);
        }

        [Test]
        public static void AnAwaitGoesOnInsideUpdateAndMayCallAgainOrDispose()
        {
            using var session = new FakeSession();
            CallType<int, int> ask = session.Client.Call("ask", Codec.Int, Codec.Int);
            ask.Timeout = TimeSpan.Zero;
            session.Welcome(new Map { ["messages"] = new[] { "ask" } });
            var threads = new List<int>();
            async Task TryTwice()
            {
                while (threads.Count < 2)
                {
                    try
                    {
                        await ask.SendAsync(1);
                    }
                    catch (MessageException)
                    {
                        threads.Add(Environment.CurrentManagedThreadId);
                    }
                }
                session.Client.Dispose();
            }

            Task trying = TryTwice();
            session.Wait(1);
            session.Wait(1);
            Assert.Equal(1, threads.Count, "the failures, of which a second in one update could go on for ever");
            session.Wait(1);
            Assert.SequenceEqual(Enumerable.Repeat(Environment.CurrentManagedThreadId, 2), threads);
            Assert.Equal((TaskStatus.RanToCompletion, 0, false), (trying.Status, session.Ends.Count, session.Client.Update(session.Now)));
        }
    }
}
