using System;
using Reckon.Drawing;
using Reckon.Messaging;
using Reckon.Transport;
using Reckon.Wire;

namespace Reckon
{
    // This file does the work of one frame, in the order that docs/protocol-update.md gives.
    public sealed partial class Client
    {
        // This is more than a connection holds, and keeps a server that sends without a pause from stalling the game.
        private const int MaxArrivals = 1 << 15;

        private bool hasUpdated, isUpdating, hasEnded, isRoomUntold, isLoaded;
        private long? syncedTick;

        /// <summary>
        /// Takes what has arrived, sends the input, moves the entities and raises the events. Call it once in each
        /// frame. It returns false once the session has ended for good.
        /// </summary>
        /// <remarks>If a callback throws, the update finishes first, and then throws the same.</remarks>
        /// <exception cref="ConnectionException">The session has just ended, and nothing handles <see cref="Closed"/>.</exception>
        public bool Update() => Update(Clock.Now);

        /// <summary>Updates the client for a picture at a time on <see cref="Clock"/>.</summary>
        /// <inheritdoc cref="Update()"/>
        public bool Update(TimeSpan now)
        {
            if (isUpdating)
            {
                throw new InvalidOperationException("Update was called from one of its own callbacks.");
            }
            if (hasEnded)
            {
                return false;
            }
            (hasUpdated, isUpdating, messenger.Now) = (true, true, now);
            try
            {
                Run(now);
                if (link.Error != null && !hasEnded)
                {
                    End(now, link.Error);
                }
            }
            finally
            {
                isUpdating = false;
            }
            game.FinishUpdate();
            return !hasEnded;
        }

        /// <summary>Says that the game is ready for the room's state. It is needed only with <see cref="ClientOptions.Loads"/>.</summary>
        public void FinishLoading()
        {
            if (!isLoaded && link.IsWelcomed)
            {
                link.Send(new Message { Kind = MessageKind.Loaded, Number = game.World!.Welcome.Epoch });
            }
            isLoaded = true;
        }

        private void Run(TimeSpan now)
        {
            try
            {
                for (int count = 0; count < MaxArrivals && link.TryReceive(now, out TransportEvent received); count++)
                {
                    Take(now, received);
                }
                messenger.Poll();
                if (link.IsWelcomed)
                {
                    DrawPicture(now, game.World!);
                }
                else if (link.Error == null)
                {
                    FinishWhatWaits(now, Urgency.NoTimeline);
                }
                link.Flush();
            }
            catch (ConnectionException e)
            {
                link.End(e);
            }
            catch (Exception e)
            {
                // Only a Bind method, a constructor or a value of the game's gets here. The picture is half drawn.
                link.End(new ConnectionException(CloseReason.Closed, "the client failed", e));
                game.Fault(e);
            }
        }

        private void Take(TimeSpan now, in TransportEvent received)
        {
            if (received.Kind == TransportEventKind.State)
            {
                if (link.IsWelcomed)
                {
                    game.World!.Receiver.TakePacket(received.Data.Span, received.Sequence, received.Time);
                }
                return;
            }
            var message = Message.Read(received.Data, out ReadOnlyMemory<byte> body);
            if (message.Tick > Welcome.MaxTick)
            {
                throw new ProtocolException($"a message's tick is over {Welcome.MaxTick}");
            }
            switch (message.Kind)
            {
                case MessageKind.Welcome:
                    BeginEpoch(now, Welcome.Read(body), received.Time);
                    break;
                case MessageKind.Redirect:
                    link.TakeRedirect(now, ClusterNotice.Read(body));
                    break;
                case MessageKind.Refusal:
                    link.TakeRefusal(message.Number);
                    break;
                default:
                    if (link.IsWelcomed)
                    {
                        TakeInEpoch(game.World!, message, body);
                    }
                    break;
            }
        }

        private void TakeInEpoch(World world, in Message message, ReadOnlyMemory<byte> body)
        {
            switch (message.Kind)
            {
                case MessageKind.Synced:
                    syncedTick = message.Tick;
                    break;
                case MessageKind.Bulk:
                    if (message.Number == world.Welcome.Epoch)
                    {
                        world.Receiver.TakeBulk(body.Span);
                        link.Send(new Message { Kind = MessageKind.GotBulk, Number = message.Number });
                    }
                    break;
                case MessageKind.Hold:
                    world.Inputs.Hold(message.Number);
                    break;
                case MessageKind.Shift:
                    world.Inputs.Shift(message.Index, message.Number);
                    break;
                case MessageKind.Override:
                    world.Grants.Take(message.Entity, message.Number, body.Span);
                    break;
                case MessageKind.Servers:
                    link.TakeServers(ClusterNotice.Read(body));
                    break;
                case MessageKind.Event or MessageKind.Call:
                    TellRoom();
                    messenger.Take(message, body);
                    break;
                case MessageKind.Reply or MessageKind.Ack or MessageKind.Missed:
                    messenger.Take(message, body);
                    break;
                default:
                    throw new ProtocolException($"the server sent a message of the kind {(int)message.Kind}");
            }
        }

        private void BeginEpoch(TimeSpan now, Welcome welcome, TimeSpan arrival)
        {
            if (options.Schema.Length > 0 && welcome.Schema.Name != options.Schema)
            {
                throw new SchemaException($"the server runs the game {Printable.Quote(welcome.Schema.Name)}, and not \"{options.Schema}\"");
            }
            var world = new World(game, link, welcome, arrival, options.Delay);
            World? before = game.World;
            if (before != null)
            {
                messenger.Events.Handle(before, IsSynced, now, Urgency.NoTimeline);
                messenger.RequestedSpawns.Update(now, epochEnds: true);
                before.End();
                messenger.Events.CarryOver(welcome.Tick);
            }
            if (link.Error != null)
            {
                return; // A callback has disposed of the client.
            }
            messenger.Match(welcome.Schema);
            game.Adopt(world);
            (PendingCall[], MessageException?) lost = before != null && !link.IsWelcomed
                ? messenger.Reconnect(welcome, before.Welcome)
                : (Array.Empty<PendingCall>(), null);
            link.TakeWelcome(welcome);

            bool isReady = !options.Loads || (before == null && isLoaded);
            (IsSynced, syncedTick, isRoomUntold, isLoaded) = (false, null, true, false);
            if (isReady)
            {
                FinishLoading();
            }
            messenger.ReportLoss(lost);
        }

        private void TellRoom()
        {
            if (isRoomUntold)
            {
                isRoomUntold = false;
                game.Invoke(RoomJoined, Room);
            }
        }

        private void DrawPicture(TimeSpan now, World world)
        {
            TellRoom();
            if (isLoaded)
            {
                world.Grants.SendWrites();
                world.Inputs.Update(now);
            }
            if (IsSynced && game.StepsChanged)
            {
                game.StepsChanged = false;
                if (game.WritePredicts(game.Fields.Writer))
                {
                    link.Send(new Message { Kind = MessageKind.Predicts }, game.Fields.Writer.Written);
                }
            }
            world.Draw(now, link.Stats.RoundTrip);
            FinishWhatWaits(now, Urgency.Usual);
            world.FinishExits();
            if (!IsSynced && world.Timeline.Drawn >= syncedTick)
            {
                IsSynced = true;
                game.Invoke(synced => synced?.Invoke(), Synced);
            }
            messenger.SendAck();
        }

        private void FinishWhatWaits(TimeSpan now, Urgency urgency)
        {
            if (game.World != null)
            {
                messenger.RequestedSpawns.Update(now, epochEnds: false);
                messenger.Events.Handle(game.World, IsSynced, now, urgency);
            }
        }

        private void End(TimeSpan now, ConnectionException error)
        {
            hasEnded = true;
            messenger.End();
            try
            {
                FinishWhatWaits(now, Urgency.Final);
            }
            catch (ProtocolException e)
            {
                game.Warn("the server's last events could not be read: " + e.Message);
            }
            if (Closed == null)
            {
                game.Fault(error);
            }
            game.Invoke(Closed, error);
        }
    }
}
