import { Module } from '@nestjs/common';
import { VaultJobs } from './vault-jobs.js';
import { VaultsController } from './vaults.controller.js';

@Module({ controllers: [VaultsController], providers: [VaultJobs] })
export class VaultsModule {}
