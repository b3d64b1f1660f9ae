// What the page shares with rules.go and save.go.

import { clamp } from "/shared/stage.js";

/**
 * @typedef {import("/shared/stage.js").Point} Point
 * @typedef {{Pos: Point, Vel: Point}} Ball
 * @typedef {{Pos: Point}} Paddle
 * @typedef {{Names: string[], Points: number[], Spectators: number}} Board
 * @typedef {{From: string, Text: string}} Line
 */

export const [fieldWidth, fieldHeight] = [50, 31];
export const paddleHeight = 5;
export const paddleMaxY = (fieldHeight - paddleHeight) / 2;
export const ballSize = 1;
const [paddleSpeed, speedUp, topSpeed] = [30, 1.5, 36];
const reach = (paddleHeight + ballSize) / 2;
/** Where the ball's centre is when it meets a paddle, and a wall. */
export const [faceX, ballMaxY] = [20 - ballSize, (fieldHeight - ballSize) / 2];

/** @param {Paddle} paddle @param {{Y: number}} aim @param {number} dt */
export function stepPaddle(paddle, aim, dt) {
  paddle.Pos.Y += clamp(aim.Y - paddle.Pos.Y, -paddleSpeed * dt, paddleSpeed * dt);
}

/** @param {Ball} ball @param {number} dt */
function stepBall({ Pos, Vel }, dt) {
  Pos.X += Vel.X * dt;
  Pos.Y += Vel.Y * dt;
  if (Math.abs(Pos.Y) > ballMaxY) [Pos.Y, Vel.Y] = [Math.sign(Pos.Y) * 2 * ballMaxY - Pos.Y, -Vel.Y];
}

/** Whether a ball is past the face of a paddle. @param {Point} at @param {Paddle} paddle */
const behind = (at, paddle) => at.X * Math.sign(paddle.Pos.X) > faceX;

/** Bounces the ball back if it has hit the paddle since it was at before. @param {Ball} ball @param {Point} before @param {Paddle} paddle */
function deflect(ball, before, paddle) {
  const { Pos, Vel } = ball;
  if (behind(before, paddle) || !behind(Pos, paddle)) return false;
  const outward = Math.sign(paddle.Pos.X);
  const struckY = before.Y + ((Pos.Y - before.Y) * (faceX * outward - before.X)) / (Pos.X - before.X);
  const offset = (struckY - paddle.Pos.Y) / reach;
  if (Math.abs(offset) > 1) return false;
  const speed = Math.min(Math.abs(Vel.X) + speedUp, topSpeed);
  Pos.X = 2 * faceX * outward - Pos.X;
  ball.Vel = { X: -outward * speed, Y: offset * speed * 0.8 };
  return true;
}

/** The ball to draw. That is the server's, except after a late save: then it is the page's own, until the server's has been returned too. */
export class ShownBall {
  Pos = { X: 0, Y: 0 };
  Vel = { X: 0, Y: 0 };
  saved = false;

  /** @param {Ball} ball the server's @param {Paddle | undefined} mine @param {number} dt */
  update(ball, mine, dt) {
    if (this.saved && mine && behind(ball.Pos, mine)) return stepBall(this, dt);
    const before = this.Pos;
    [this.Pos, this.Vel] = [{ ...ball.Pos }, { ...ball.Vel }];
    this.saved = mine !== undefined && deflect(this, before, mine);
  }
}

/** Returns 0 for the left, and 1 for the right. @param {Point} at */
export const sideOf = (at) => (at.X < 0 ? 0 : 1);
