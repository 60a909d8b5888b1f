import { type MiddlewareConsumer, Module, type NestModule } from '@nestjs/common';
import { ConsoleController } from './console.controller.js';
import { securityHeaders } from './security-headers.js';

@Module({ controllers: [ConsoleController] })
export class ConsoleModule implements NestModule {
  configure(consumer: MiddlewareConsumer): void {
    // For the console alone: Swagger UI needs inline styles.
    consumer.apply(securityHeaders).forRoutes(ConsoleController);
  }
}
